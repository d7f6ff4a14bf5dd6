"""What the whole process shares: its environment, its threads and device, and its terminal."""
