"""From trees to a report: judge, compare, prove."""
