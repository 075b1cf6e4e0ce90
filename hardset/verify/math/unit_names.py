"""The names of units. Any word after a value may be its unit, and these tables only say which spellings are one."""

# Each line is a unit, and then its other spellings in the singular.
_SPELLINGS = """
    meter m 米; centimeter cm 厘米; millimeter mm 毫米; kilometer km 千米 公里; decimeter dm 分米; nanometer nm
    micrometer microm micron; yard yd; foot ft feet 英尺; inch in inche 英寸; mile mi 英里; hectare ha 公顷; acre
    gram g gm gramme 克; kilogram kg kilo 千克 公斤; milligram mg 毫克; pound lb 磅; ounce oz; ton t tonne 吨
    liter l 升; milliliter ml 毫升; gallon gal; quart qt; pint pt; cup; tablespoon tbsp; teaspoon tsp
    second s sec 秒 秒钟; millisecond ms msec; minute min 分钟; hour h hr 小时 时 个小时; day 天; week wk 周 星期
    month mo 月 个月; year yr 年 岁; decade; century centurie
    newton n; kilonewton kn; joule j; kilojoule kj; watt w; kilowatt kw; volt v; kilovolt kv; millivolt mv
    ampere amp; milliampere ma; ohm; hertz hz; kilohertz khz; pascal pa; kilopascal kpa; atmosphere atm; mole mol
    calorie cal; kilocalorie kcal; electronvolt ev; kelvin k; celsius c celsiu centigrade 摄氏度; fahrenheit f
    radian rad 弧度; degree deg 度; dollar usd buck 美元; cent; euro eur; yuan rmb 元; yen; rupee rs inr
    bushel; peck; gill; dram; furlong; fathom; league; knot; fortnight; carat; horsepower hp; coulomb; tesla; farad
    bit; byte; kilobit; kilobyte; megabit; megabyte; gigabit; gigabyte; terabyte
    square sq squared 2 平方; cubic cu cubed 3 立方; fluid fl; nautical; light; troy
"""
_LINES = [entry.split() for entry in _SPELLINGS.replace("\n", ";").split(";") if entry.strip()]

NAMES = {spelling: line[0] for line in _LINES for spelling in line} | {
    "mph": "mile per hour",
    "mpg": "mile per gallon",
    "kph": "kilometer per hour",
    "kmph": "kilometer per hour",
    "kmh": "kilometer per hour",
    "kwh": "kilowatt hour",
    "cc": "cubic centimeter",
    "people": "person",
    "children": "child",
    "每": "per",
}
"""Each spelling, with the words that it stands for."""

CAPITALS = {
    "A": "ampere",
    "KB": "kilobyte",
    "kB": "kilobyte",
    "MB": "megabyte",
    "GB": "gigabyte",
    "TB": "terabyte",
    "Kb": "kilobit",
    "Mb": "megabit",
    "Gb": "gigabit",
}
"""Spellings that would be another word in small letters."""

MEASURES = frozenset(line[0] for line in _LINES)
"""Words that say how much. Two answers must have the same ones, where of other words one may have more."""
POWERS = frozenset({"square", "cubic"})
MODIFIERS = frozenset({"fluid", "nautical", "light", "troy"})
"""Words that are measures only before another one: a light year is no year, and a light bulb is a bulb."""

FILLER = frozenset(
    {"an", "a", "of", "the", "unit", "each", "total", "1", "in", "all", "altogether", "more", "left", "个", "单位"}
)
"""Words that tell no unit from another."""
