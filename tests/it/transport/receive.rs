use opentelemetry::trace::{Span, Tracer, TracerProvider};
use opentelemetry_otlp::{Compression, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::support::{Backend, Protocol, RUNTIME, Toolcast, gzip, otlp};

fn sdk(toolcast: &Toolcast, protocol: Protocol, compress: bool) -> SdkTracerProvider {
    let exporter = if protocol == Protocol::Grpc {
        let _runtime = RUNTIME.enter();
        let builder = SpanExporter::builder().with_tonic().with_endpoint(format!("http://{}", toolcast.grpc));
        if compress { builder.with_compression(Compression::Gzip) } else { builder }.build()
    } else {
        let builder = SpanExporter::builder().with_http().with_endpoint(format!("http://{}/v1/traces", toolcast.http));
        if compress { builder.with_compression(Compression::Gzip) } else { builder }.build()
    };
    SdkTracerProvider::builder().with_batch_exporter(exporter.unwrap()).build()
}

#[test]
fn spans_of_the_real_sdk_reach_the_backend() {
    for out in Protocol::BOTH {
        let backend = Backend::start();
        let toolcast = Toolcast::start(&[out.export_flag(), &backend.url]);
        let mut sent = Vec::new();
        for (protocol, compress) in
            Protocol::BOTH.into_iter().flat_map(|protocol| [(protocol, false), (protocol, true)])
        {
            let provider = sdk(&toolcast, protocol, compress);
            let name = format!("{protocol:?} {compress}");
            let mut span = provider.tracer("test").start(name.clone());
            sent.push((name, span.span_context().span_id().to_bytes().to_vec()));
            span.end();
            provider.shutdown().unwrap();
        }
        assert_eq!(backend.spans().into_iter().map(|span| (span.name, span.span_id)).collect::<Vec<_>>(), sent);
    }
}

#[test]
fn every_signal_passes_through_byte_for_byte() {
    let requests =
        [("traces", otlp::plain_traces(1..4, 9)), ("logs", otlp::logs("hi")), ("metrics", otlp::metrics("up"))];
    for out in Protocol::BOTH {
        let backend = Backend::start();
        let toolcast = Toolcast::start(&[out.export_flag(), &backend.url]);
        for (protocol, (telemetry, plain)) in Protocol::BOTH.iter().flat_map(|p| requests.iter().map(move |r| (*p, r)))
        {
            let url = format!("http://{}", toolcast.address(protocol));
            let zstd = zstd::encode_all(&plain[..], 1).unwrap();
            for (encoding, body) in [(None, plain.clone()), (Some("gzip"), gzip(plain)), (Some("zstd"), zstd)] {
                let header = encoding.map(|encoding| ("content-encoding", encoding));
                assert!(toolcast.client.export(protocol, &url, telemetry, header.as_slice(), body).unwrap().is_ok());
                let arrived = backend.take();
                assert!(arrived.iter().any(|(got, _)| got.protocol == out && got.is(telemetry) && got.body == *plain));
            }
        }
    }
}
