import datasets
import pytest

from hardset import HardsetError
from hardset.pipeline import run
from hardset.pipeline.recipe import Recipe
from tests.support.files import ROOT, kept, rejected


@pytest.fixture
def load(tmp_path):
    def load(text, skip=(), **overrides):
        (tmp_path / "recipe.toml").write_bytes(f'input = "problems.jsonl"\r\n{text}'.encode("utf-8-sig"))
        dotted = {key.replace("__", "."): value for key, value in overrides.items()}
        return Recipe.load(str(tmp_path / "recipe.toml"), dotted, skip)

    return load


@pytest.mark.parametrize("path", sorted((ROOT / "pipelines").glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_recipes_load_by_name(path):
    by_name, by_path = (
        [each.settings for each in Recipe.load(name, {}).stages.values()] for name in (path.stem, str(path))
    )
    assert by_name == by_path != []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[measure]\nrolouts = 4", "unknown setting 'measure.rolouts'; the nearest is 'measure.rollouts'"),
        ("[policy]\nmax-tokens = 4", "nearest is 'policy.max_tokens'"),
        ("[augment.checker]\nmodle = 'x'", "nearest is 'augment.checker.model'"),
        ("[mesure]", "unknown key 'mesure'; the nearest is 'measure'"),
        ("model = 'x'", "nearest is 'policy.model'"),
        ("measure = 3", "should be a table"),
        ("[measure]\nrollouts = 0", "measure.rollouts: should be greater than or equal to 1, found 0"),
        ("[measure]\ntop_p = 2\n[prefix]", "measure.top_p"),
        ("[augment]\naspects = 'term,story'", "augment.aspects: .*found 'story'"),
        ("[policy]\nprompt = '{{ 7 }}'", "should use {{ question }}"),
        ("[policy]\nprompt = '{{ question + 1 }}'", "not valid Jinja"),
        ("[policy]\nchat_template_kwargs = {day = 2024-06-01}", "in quotes"),
        ("[policy]\nprompt = '{{ question'", "not valid Jinja"),
        ("[policy]\nprompt = 'missing.jinja'", "missing.jinja"),
        ("[policy]\nbase_url = 'localhost:8000'", "should start with http"),
        ("[policy]\nbase_url = 'http://localhost/v1'\nengine = 'vllm'", "leave one out"),
        ("[measure", "not valid TOML.*line 2|not valid TOML.*end of document"),
        ("", "no stage to run"),
    ],
)
def test_a_fault_is_named_before_any_work(load, text, message):
    with pytest.raises(HardsetError, match=message):
        load(text)


@pytest.mark.parametrize(
    "line",
    [
        "api_key = 'sk-hidden'",
        "api_key_env = 'sk-hidden'",
        "base_url = 'http://me:sk-hidden@localhost/v1'",
        "extra_body = {all = [{x-api-key = 'sk-hidden'}]}",
        "engine_options = {hf_token = 'sk-hidden'}",
    ],
)
def test_a_key_in_a_recipe_is_refused_and_not_repeated(load, line):
    with pytest.raises(HardsetError) as raised:
        load(f"[policy]\n{line}\n[measure]")
    assert "hidden" not in str(raised.value)


POLICY = "[policy]\nmodel = 'p'\nbase_url = 'http://localhost/v1'\napi_key_env = 'P'\nmax_tokens = 99\nrevision = 'r'\n"


def test_the_policy_and_how_it_was_measured_reach_the_later_stages(load):
    stages = load(POLICY + "[augment]\n[measure]\nrollouts = 5\ntop_p = 0.9\n[curriculum]\n[prefix]\n[train]").stages
    stages = {name: each.settings for name, each in stages.items()}
    for name in ("measure", "curriculum", "prefix", "train"):
        assert (stages[name].model, stages[name].max_tokens, stages[name].top_p) == ("p", 99, 0.9)
    assert stages["curriculum"].rollouts == stages["prefix"].rollouts == 5
    assert (stages["augment"].model, stages["augment"].max_tokens) == ("p", 2048)
    assert (stages["augment"].checker.model, stages["augment"].checker.max_tokens) == ("p", 99)


def test_another_server_or_model_does_not_inherit_what_belonged_to_the_policys(load):
    augment = load(POLICY + "[augment]\nmodel = 'w'\nbase_url = 'http://127.0.0.1/v1'").stages["augment"].settings
    assert (augment.api_key_env, augment.revision, augment.checker.model) == ("", None, "w")
    assert (
        load(POLICY + "[measure]", policy__engine="openai").stages["measure"].settings.base_url == "http://localhost/v1"
    )
    assert load(POLICY + "[measure]", policy__engine="vllm").stages["measure"].settings.base_url is None


def test_paths_are_the_recipes_and_overrides_are_the_callers(load, tmp_path):
    (tmp_path / "p.jinja").write_text("Do: {{ question }}")
    recipe = load("store = 'kept'\n[measure]\nprompt = 'p.jinja'\nmodel = 'owner/name'")
    assert (recipe.input, recipe.store) == (str(tmp_path / "problems.jsonl"), tmp_path / "kept")
    assert (recipe.stages["measure"].settings.prompt, recipe.stages["measure"].settings.model) == (
        "Do: {{ question }}",
        "owner/name",
    )
    assert load("[curate]", input="mine.jsonl").input == "mine.jsonl"


def test_skipping_the_first_stage_keeps_how_the_input_is_read(load):
    assert load("[curate]\nlimit = 3\n[measure]", skip=["curate"]).stages["measure"].settings.limit == 3


def test_a_whole_run_accounts_for_every_row_and_a_second_buys_nothing(load, server, problems, tmp_path):
    tables = (
        "[curate]\n[augment]\naspects = 'term'\nchecker.judge = false\n[measure]\nrollouts = "
        "8\n[curriculum]\n[prefix]\n[export]"
    )
    load(f"[policy]\nmodel = 'toy'\nbase_url = '{server.url}'\n{tables}")
    out = tmp_path / "run"
    manifests = run(tmp_path / "recipe.toml", out)
    before = set()
    for name, manifest in manifests.items():
        rows, dropped = kept(out / name), rejected(out / name)
        assert (len(rows), len(dropped)) == (manifest.counts.kept, manifest.counts.rejected)
        assert before <= {row["id"] for row in rows + dropped}
        before = {row["id"] for row in rows}
    assert manifests["measure"].tokens.reused.samples == manifests["augment"].models[1].bought.samples > 0
    assert len(set(server.sold)) == len(server.sold)
    assert len(datasets.load_dataset(str(out), split="train", cache_dir=str(tmp_path / "cache"))) == len(before)
    requests = len(server.requests)
    again = run(tmp_path / "recipe.toml", out)
    assert len(server.requests) == requests
    assert [manifest.shards for manifest in again.values()] == [manifest.shards for manifest in manifests.values()]
    with pytest.raises(HardsetError, match="give one, such as"):
        run(tmp_path / "recipe.toml", tmp_path / "other", overrides={"input": out})


def test_the_quickstart_runs_on_the_real_model(tmp_path):
    small = {"curate.limit": 6, "curate.validation": 2, "augment.policy.rollouts": 4, "augment.tries": 1}
    small |= {"measure.rollouts": 4, "prefix.rollouts": 4, "prefix.trial_rollouts": 1, "select.where": "rollouts > 0"}
    small |= {"train.steps": 1, "train.prompts_per_step": 1, "eval.rollouts": 2}
    first = run("quickstart", tmp_path, overrides=small)
    assert list(first) == ["curate", "augment", "measure", "prefix", "select", "export", "train", "eval"]
    assert any(row["successes"] for row in kept(tmp_path / "measure"))
    assert first["train"].stats["training"][0]["truncated"] < 1  # a line break ends a reply in training too
    assert first["eval"].stats["scores"][0]["change"]["pass@1"].keys() == {"mean", "low", "high"}
    again = run("quickstart", tmp_path, overrides=small)
    assert sum(manifest.tokens.bought.samples for manifest in again.values()) == again["train"].stats["steps_run"] == 0
