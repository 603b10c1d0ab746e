"""`spec.commonMetadata`, which a Flux Kustomization, a HelmRelease and a ResourceSet all put on what they apply."""

from __future__ import annotations

from bot.core.source.values import Data, Field, mapping_at


def with_common_metadata(data: Data, spec: Data) -> Data:
    """A Flux Kustomization, a HelmRelease and a ResourceSet all put `spec.commonMetadata` on what they apply."""
    added = {
        place: mapping_at(data, "metadata", place) | common
        for place in ("labels", "annotations")
        if (common := mapping_at(spec, "commonMetadata", place))
    }
    return data | {"metadata": mapping_at(data, "metadata") | added} if added else data


def common_metadata_field(spec: Data, field: Field) -> Field | None:
    """Where `spec` sets the label or annotation that an object has at `field`, if it does."""
    is_set = field[:1] == ("metadata",) and len(field) == 3 and field[2] in mapping_at(spec, "commonMetadata", field[1])
    return ("spec", "commonMetadata", *field[1:]) if is_set else None
