"""What every trainer shares: checkpoints, guards, signals, the time limit, progress and pushing to the Hub."""
