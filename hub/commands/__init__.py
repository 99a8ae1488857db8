"""The command pipeline: resolve, authorise, validate, plan, confirm, execute, observe, record."""
