"""Training DuskNet. This file imports nothing, so that the command line can read `options` without torch."""
