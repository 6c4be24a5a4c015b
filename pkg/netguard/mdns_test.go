package netguard

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"queqiao/pkg/cause"
)

// A device answers for homeassistant.local on a loopback port, which stands in for the multicast group.
type device struct {
	conn  *net.UDPConn
	heard atomic.Int32
}

// newDevice returns one that misses the first questions.
func newDevice(t *testing.T, missed int32) *device {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	d := &device{conn: conn}
	go func() {
		for packet := make([]byte, 512); ; {
			size, from, err := conn.ReadFromUDPAddrPort(packet)
			if err != nil {
				return
			}
			var question dnsmessage.Message
			if d.heard.Add(1) > missed && question.Unpack(packet[:size]) == nil && strings.EqualFold(question.Questions[0].Name.String(), "homeassistant.local.") {
				_, _ = conn.WriteToUDPAddrPort([]byte("noise"), from)
				d.answer(from, question.ID+1, "homeassistant.local.", 9)
				d.answer(from, question.ID, "printer.local.", 9)
				d.answer(from, question.ID, "homeassistant.local.", 2, 1) // nothing listens at the first
			}
		}
	}()
	return d
}

// answer gives the addresses 127.0.0.host.
func (d *device) answer(to netip.AddrPort, id uint16, name string, hosts ...byte) {
	reply := dnsmessage.Message{Header: dnsmessage.Header{ID: id, Response: true, Authoritative: true}}
	for _, host := range hosts {
		reply.Answers = append(reply.Answers, dnsmessage.Resource{
			Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(name), Class: dnsmessage.ClassINET, TTL: 10},
			Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, host}},
		})
	}
	packed, _ := reply.Pack()
	_, _ = d.conn.WriteToUDPAddrPort(packed, to)
}

// dial connects to a new listener on loopback by the name host, with no DNS server and no network but the device's.
func (d *device) dial(t *testing.T, guard Guard, trusted bool, host string) error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialer := guard.Dialer(trusted)
	dialer.resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no DNS") }}
	dialer.mdns = mdnsClient{group: d.conn.LocalAddr().(*net.UDPAddr).AddrPort(), interfaces: func() []net.Interface {
		all, _ := net.Interfaces()
		return slices.DeleteFunc(all, func(i net.Interface) bool { return i.Flags&net.FlagLoopback == 0 })
	}}
	conn, err := dialer.DialContext(t.Context(), "tcp", strings.Replace(listener.Addr().String(), "127.0.0.1", host, 1))
	if err != nil {
		return Explain(err)
	}
	return conn.Close()
}

func TestALocalNameIsFoundThoughAQuestionIsLost(t *testing.T) {
	t.Parallel()
	d := newDevice(t, 1)
	for _, host := range []string{"homeassistant.local", "HomeAssistant.Local."} {
		if err := d.dial(t, Guard{}, true, host); err != nil {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestALocalNameThatNothingAnswersToIsExplained(t *testing.T) {
	t.Parallel()
	if err := newDevice(t, 0).dial(t, Guard{}, true, "attic.local"); err == nil || err.Error() != LocalNameNotFound.EN {
		t.Errorf("got %v", err)
	}
}

func TestOnlyATrustedDialOfALocalNameAsksTheNetwork(t *testing.T) {
	t.Parallel()
	d, opened := newDevice(t, 0), Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	for _, c := range []struct {
		guard   Guard
		trusted bool
		host    string
		want    *cause.Kind
	}{
		{Guard{}, false, "homeassistant.local", PrivateAddress},
		{opened, false, "homeassistant.local", HostNotFound},
		{Guard{}, true, "db.svc.cluster.local", HostNotFound},
		{Guard{}, true, "homeassistant.invalid", HostNotFound},
	} {
		if err := d.dial(t, c.guard, c.trusted, c.host); !c.want.Is(err) || d.heard.Load() > 0 {
			t.Errorf("%+v gave %v after %d questions", c, err, d.heard.Load())
		}
	}
}
