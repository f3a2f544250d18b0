"""The loop: whose change is whose, what runs when, and what each event and verb does."""
