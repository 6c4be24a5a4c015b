package outlet

import (
	"net/http"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// BenchmarkCall is a small call through the outlet, from 16 clients for each core.
func BenchmarkCall(b *testing.B) {
	o := newOutlet(b)
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 256
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			post(b, o.url, o.key.GetSecret(), callTool("echo", `{"text":"hello"}`)).want(b, 200, "hello")
		}
	})
}

// BenchmarkRevocation reports how long a revoked key goes on working.
func BenchmarkRevocation(b *testing.B) {
	o := newOutlet(b)
	for b.Loop() {
		b.StopTimer()
		key := o.newKey(b)
		post(b, o.url, key.GetSecret(), listTools).want(b, 200, "echo")
		b.StartTimer()
		_, err := v1.NewAccountServiceClient(o.operator).RevokeKey(b.Context(), &v1.RevokeKeyRequest{Id: key.GetId()})
		must(b, err)
		for post(b, o.url, key.GetSecret(), listTools).status == http.StatusOK {
		}
	}
}
