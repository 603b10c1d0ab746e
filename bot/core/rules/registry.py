"""Every rule. A rule's name is part of the stable interface."""

from bot.core.rules.builds import (
    build_failed,
    deprecated_field,
    missing_file,
    missing_path,
    outdated_flag,
    remote_base,
    substitution_failed,
)
from bot.core.rules.objects import invalid_field, invalid_name, missing_namespace, unreadable_name
from bot.core.rules.rule import Rule
from bot.core.rules.syntax import conflict_marker, duplicate_key, non_string_key, yaml_syntax

LAST_RESORT = build_failed.RULE
"""It speaks for a failure that no other rule explains, so that none goes unreported."""

RULES: tuple[Rule, ...] = (
    conflict_marker.RULE,
    yaml_syntax.RULE,
    duplicate_key.RULE,
    non_string_key.RULE,
    missing_file.RULE,
    missing_path.RULE,
    substitution_failed.RULE,
    remote_base.RULE,
    deprecated_field.RULE,
    outdated_flag.RULE,
    missing_namespace.RULE,
    invalid_name.RULE,
    unreadable_name.RULE,
    invalid_field.RULE,
    LAST_RESORT,
)
