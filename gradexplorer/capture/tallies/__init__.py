"""What is summed up over the whole run, from steps that may since have been dropped."""
