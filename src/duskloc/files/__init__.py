"""Files in and out, whatever they hold: images, text from users, and what commands write."""
