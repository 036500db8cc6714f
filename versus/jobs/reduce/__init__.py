"""`versus reduce`: the smallest part of a model that still shows its fault."""
