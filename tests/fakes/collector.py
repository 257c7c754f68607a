"""An OTLP collector over HTTP, which takes only protobuf at the path that the specification gives."""

import asyncio
from dataclasses import dataclass

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.fakes.serving import Server


def _value(value):
    kind = value.WhichOneof("value")
    return [_value(one) for one in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def attributes_of(holder):
    return {pair.key: _value(pair.value) for pair in holder.attributes}


@dataclass
class Collector(Server):
    status: int = 200
    hangs: bool = False

    def __post_init__(self):
        self.spans, self.resources, self.headers, self.received = [], [], [], b""

    def routes(self):
        return [web.post("/v1/traces", self._export)]

    async def _export(self, request):
        self.headers.append(request.headers)
        if self.hangs:
            await asyncio.Event().wait()
        if request.content_type != "application/x-protobuf":
            return web.Response(status=415)
        self.received += (body := await request.read())
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.resources.append(attributes_of(batch.resource))
            self.spans += [span for scope in batch.scope_spans for span in scope.spans]
        return web.Response(status=self.status, content_type="application/x-protobuf")

    def tree(self, parent=b""):
        """Each span's name, with its children if it has any, in the order in which they began."""
        found = sorted((s for s in self.spans if s.parent_span_id == parent), key=lambda s: s.start_time_unix_nano)
        return [(span.name, below) if (below := self.tree(span.span_id)) else span.name for span in found]

    def named(self, name):
        return [attributes_of(span) for span in self.spans if span.name == name]
