"""Who answers the pages: a person at a screen, or a simulated listener."""
