"""The wearer's actions on a running agent."""

from emotide_agent.agent import Agent
from emotide_agent.core.commands import Commands


class Controls(Commands):
    """Consent, answers, pauses, voice set-up and withdrawal. Safe from any thread."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent.turn)
        self.agent = agent
