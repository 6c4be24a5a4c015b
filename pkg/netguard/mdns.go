package netguard

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/ipv4"
)

const (
	// Wi-Fi often loses a multicast packet, and a device that hears one answers well within the wait.
	mdnsTries = 4
	mdnsWait  = 500 * time.Millisecond
	// maxMDNSBytes is the largest packet that RFC 6762 allows.
	maxMDNSBytes = 9000
)

// isMDNSName is true of homeassistant.local, but not of db.svc.cluster.local, which is for ordinary DNS.
func isMDNSName(host string) bool {
	_, domain, _ := strings.Cut(strings.TrimSuffix(host, "."), ".")
	return strings.EqualFold(domain, "local")
}

// An mdnsClient asks one-shot questions (RFC 6762, section 5.1). Devices answer those straight to
// the asker, so it joins no group and does not compete with the system for port 5353.
type mdnsClient struct {
	group      netip.AddrPort
	interfaces func() []net.Interface
}

var localNetwork = mdnsClient{
	group: netip.AddrPortFrom(netip.AddrFrom4([4]byte{224, 0, 0, 251}), 5353),
	interfaces: func() []net.Interface {
		const wanted = net.FlagUp | net.FlagMulticast
		all, _ := net.Interfaces() // with none, no name is found
		return slices.DeleteFunc(all, func(i net.Interface) bool { return i.Flags&(wanted|net.FlagPointToPoint) != wanted })
	},
}

// lookup returns the IPv4 addresses in the first answer for host. With no answer, the error is LocalNameNotFound.
func (c mdnsClient) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	name, err := dnsmessage.NewName(strings.TrimSuffix(host, ".") + ".")
	question := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: uint16(rand.Uint32())},
		Questions: []dnsmessage.Question{{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}},
	}
	packed, packErr := question.Pack()
	if err != nil || packErr != nil {
		return nil, HostNotFound.New()
	}
	conn, err := net.ListenUDP("udp4", nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	sender, packet := ipv4.NewPacketConn(conn), make([]byte, maxMDNSBytes)
	for range mdnsTries {
		for _, network := range c.interfaces() {
			if sender.SetMulticastInterface(&network) == nil {
				_, _ = conn.WriteToUDPAddrPort(packed, c.group) // another interface may work
			}
		}
		for err = conn.SetReadDeadline(time.Now().Add(mdnsWait)); err == nil; {
			var size int
			var from netip.AddrPort
			size, from, err = conn.ReadFromUDPAddrPort(packet)
			if found := addressesIn(packet[:max(size, 0)], &question); len(found) > 0 && from.Port() == c.group.Port() {
				return found, nil
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return nil, LocalNameNotFound.New()
}

// addressesIn returns nothing unless packet answers question.
func addressesIn(packet []byte, question *dnsmessage.Message) (found []netip.Addr) {
	var reply dnsmessage.Message
	if reply.Unpack(packet) != nil || !reply.Response || reply.ID != question.ID {
		return nil
	}
	for _, answer := range reply.Answers {
		a, ok := answer.Body.(*dnsmessage.AResource)
		if ok && strings.EqualFold(answer.Header.Name.String(), question.Questions[0].Name.String()) {
			found = append(found, netip.AddrFrom4(a.A))
		}
	}
	return found
}
