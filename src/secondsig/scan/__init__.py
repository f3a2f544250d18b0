"""One engine that finds secrets, hidden Unicode, private information and offensive words in text."""
