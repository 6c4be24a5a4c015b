package netguard

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"syscall"

	"queqiao/pkg/cause"
)

// The ways in which a connection fails.
var (
	PrivateAddress = &cause.Kind{
		Code: "private_address",
		EN:   "The address is on a private network, which only admins may use, unless the operator opens it with --allow-range.",
		ZH:   "该地址属于内网，只有管理员可以使用，除非运营者用 --allow-range 将其开放。",
	}
	HostNotFound = &cause.Kind{
		Code: "host_not_found",
		EN:   "The host name was not found. Check the URL and the DNS settings.",
		ZH:   "找不到该主机名，请检查地址和 DNS 设置。",
	}
	LocalNameNotFound = &cause.Kind{
		Code: HostNotFound.Code,
		EN:   "No device on this network answers to that .local name. Check that it is on, or use its IP address, as you must from another network or inside most containers.",
		ZH:   "本网络中没有设备响应这个 .local 名称。请确认设备已开机，或改用它的 IP 地址；跨网段或在容器中运行时通常必须使用 IP 地址。",
	}
	Unreachable = &cause.Kind{
		Code: "unreachable",
		EN:   "Nothing answers at that address. Check that it is running and that the port is right.",
		ZH:   "该地址没有响应，请确认对方已启动且端口正确。",
	}
	TimedOut = &cause.Kind{
		Code: "connect_timeout",
		EN:   "The host did not answer in time. Check the network and any firewall.",
		ZH:   "主机未及时响应，请检查网络和防火墙。",
	}
	BadCertificate = &cause.Kind{
		Code: "bad_certificate",
		EN:   "The host's TLS certificate is not trusted, has expired or is for another name.",
		ZH:   "主机的 TLS 证书不受信任、已过期或与域名不符。",
	}
	NotTLS = &cause.Kind{
		Code: "not_tls",
		EN:   "The host does not speak TLS on that port. Check the URL's scheme.",
		ZH:   "该端口不支持 TLS，请检查地址的协议部分。",
	}
	NoDescriptors = &cause.Kind{
		Code: "no_descriptors",
		EN:   "Queqiao has as many files and connections open as its system allows, so it could not connect. Its operator should raise that limit (ulimit -n).",
		ZH:   "鹊桥打开的文件和连接数已达系统上限，无法建立新连接。请运营者调高该上限（ulimit -n）。",
	}
	ConnectionLost = &cause.Kind{
		Code: "connection_lost",
		EN:   "The connection was lost.",
		ZH:   "连接已中断。",
	}
)

// Explain turns an error from a dial or a request into a cause that names no address.
// A cause already in err is returned as it is.
func Explain(err error) *cause.Error {
	if known, ok := errors.AsType[*cause.Error](err); ok {
		return known
	}
	lookup, lookupFailed := errors.AsType[*net.DNSError](err) // which keeps only the text of its reason
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || lookupFailed && strings.Contains(lookup.Err, syscall.EMFILE.Error()) {
		return NoDescriptors.New()
	}
	if lookupFailed {
		return HostNotFound.New()
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return BadCertificate.New()
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return NotTLS.New()
	}
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		return TimedOut.New()
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return Unreachable.New()
	}
	return ConnectionLost.New()
}
