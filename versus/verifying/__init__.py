"""`versus verify`: turns an export into a review that loads the engines which were built from it."""
