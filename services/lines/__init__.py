"""Running lines: `keeper` works in the API process, and asks children for `tasks`."""
