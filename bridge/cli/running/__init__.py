"""Commands that run a hub: in a terminal, for an assistant, as a service or as a demo."""
