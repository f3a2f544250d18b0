"""`run`: our code drives, and asks the same gate as a stop does which role must act next."""
