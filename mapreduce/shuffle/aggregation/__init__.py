"""`Sum`, `Min`, `Max`, `Count` and `Mean`, which reduce many keys at once."""
