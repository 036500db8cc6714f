"""`versus init`: from models, build scripts and logs to a review file. Nothing that is read here is run."""
