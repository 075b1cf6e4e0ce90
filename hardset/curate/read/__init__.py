"""From any file or dataset to problems: finding it, parsing it, and recognising its layout."""
