package main

import (
	"testing"
	"time"
)

func TestQueqiaoAnswersEveryCallUnderLoad(t *testing.T) {
	bridges, err := builtInBridges(nil, false)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"chinese-6k", "outlet"} {
		work, err := findWorkload(name)
		if err != nil {
			t.Fatal(err)
		}
		got, err := measure(t.Context(), bridges[0], work, 500*time.Millisecond)
		if err != nil || got.wrong != 0 || got.rate == 0 || got.cpu == 0 || got.memoryKiB == 0 {
			t.Errorf("%s: measured %+v, %v", name, got, err)
		}
	}
}

func TestWrongRepliesAreCounted(t *testing.T) {
	x := newXiaozhi(workload{endpoints: 1, callers: 1})
	asked, other := &socket{}, &socket{}
	reply := func(text string) []byte { return []byte(`{"id":7,"result":{"content":[{"text":"` + text + `"}]}}`) }
	await := func() {
		x.callers[0] = &caller{answered: make(chan struct{}, 1), id: 7, socket: asked, text: []byte("right")}
	}
	check := func(what string, from *socket, text string, want int64) {
		x.receive(from, reply(text))
		if got := x.wrong.Swap(0); got != want {
			t.Errorf("%s: counted %d, want %d", what, got, want)
		}
	}
	await()
	check("on another socket", other, "right", 1)
	check("right", asked, "right", 0)
	check("repeated", asked, "right", 1)
	await()
	check("another text", asked, "other", 1)
}
