"""What goes to the vendor: an extract of the run, and its pages."""
