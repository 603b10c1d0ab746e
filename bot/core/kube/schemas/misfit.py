"""TEMPORARY: the old names, until their last users import bot.core.kube.violation."""

from bot.core.kube.violation import ErrorType, Violation

Fault = ErrorType
Misfit = Violation
