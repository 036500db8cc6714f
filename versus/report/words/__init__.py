"""All the English of the reports. Each module words one kind of the analysis's values."""
