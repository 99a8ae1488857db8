"""Commands that change the config or the tokens, whether or not the hub runs."""
