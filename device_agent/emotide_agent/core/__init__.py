"""Every rule of the agent, with no thread, socket, file or clock. Start from `core.Core`."""
