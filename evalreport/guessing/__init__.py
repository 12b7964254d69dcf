"""What tools and kinds of task need to draft a first config: the user's files, and their columns."""
