"""What a task inherits from the program that runs its job: code, variables and settings."""
