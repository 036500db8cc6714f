"""`versus ticket`: one archive with all that the vendor asks for, about one model."""
