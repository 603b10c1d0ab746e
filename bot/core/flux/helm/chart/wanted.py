"""Which chart a HelmRelease asks for, and from which source."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from msgspec import Struct

from bot.core.flux.artifact.addresses import ref_forms
from bot.core.flux.helm.chart.inline import inline_source
from bot.core.flux.helm.release import Setting
from bot.core.flux.objects import Object, Reference, shown
from bot.core.source.scalars import as_text
from bot.core.source.values import Data, Field, Unknown, list_at, mapping_at, value_at


class WantedChart(Struct, frozen=True, eq=False, dict=True):
    holder: Object
    """The HelmRelease, or the HelmChart that it refers to."""
    field: Field
    """Where the holder has a HelmChart's or an OCIRepository's spec; else its `chartRef`."""
    reference: Reference
    source: Object | None
    is_inline: bool = False
    """The HelmRelease holds the source's spec, and helm-controller makes the source."""

    @classmethod
    def of(cls, release: Object, sources: Mapping[Reference, Object]) -> WantedChart:
        holder = release
        field: Field = ("spec", "chart", "spec")
        if made := inline_source(release):
            return cls(release, field, made.reference, made, is_inline=True)
        if written := mapping_at(release.data, "spec", "chartRef"):
            reference = Reference.read(written, release.namespace)
            if reference.kind != "HelmChart" or reference not in sources:
                return cls(release, ("spec", "chartRef"), reference, sources.get(reference))
            holder, field = sources[reference], ("spec",)
        reference = Reference.read(value_at(holder.data, *field, "sourceRef"), holder.namespace)
        return cls(holder, field, reference, sources.get(reference))

    @property
    def spec(self) -> Data:
        """The HelmChart's, if there is one."""
        return {} if self.is_inline or self.field[-1] == "chartRef" else mapping_at(self.holder.data, *self.field)

    @property
    def source_spec(self) -> Data:
        return mapping_at(self.source.data, "spec") if self.source else {}

    @property
    def chart(self) -> str:
        """Its name, or its path in the source."""
        url = shown(self.source_spec, "url") if self.reference.kind == "OCIRepository" else ""
        return shown(self.spec, "chart") or url.rstrip("/").rpartition("/")[2] or self.reference.name

    @property
    def chart_setting(self) -> Setting:
        if self.source and self.reference.kind == "OCIRepository":
            return self._in_source("url")
        return Setting(self.holder, (*self.field, "chart" if self.spec else "name"))

    @cached_property
    def pin(self) -> Setting:
        """What chooses the version."""
        if self.reference.kind == "HelmRepository" and "version" in self.spec:
            return Setting(self.holder, (*self.field, "version"))
        ref = self.source_spec.get("ref")
        forms = [form for form in ref_forms(self.source_spec) if value_at(ref, form)] if ref else []
        if forms and forms != ["branch"]:
            return self._in_source("ref", forms[0])
        return self.chart_setting

    @property
    def version(self) -> str:
        """As written."""
        value = None if self.pin == self.chart_setting else value_at(self.pin.holder.data, *self.pin.field)
        return value.written if isinstance(value, Unknown) else as_text(value) if value else ""

    @property
    def values_files(self) -> list[tuple[Setting, str]]:
        fields: list[Field] = [("valuesFile",)] if shown(self.spec, "valuesFile") else []
        fields += [("valuesFiles", position) for position in range(len(list_at(self.spec, "valuesFiles")))]
        return [(Setting(self.holder, (*self.field, *each)), shown(self.spec, *each)) for each in fields]

    def _in_source(self, *field: str) -> Setting:
        assert self.source
        return Setting(self.holder, (*self.field, *field)) if self.is_inline else Setting(self.source, ("spec", *field))
