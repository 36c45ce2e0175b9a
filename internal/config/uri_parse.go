package config

import (
	"encoding/hex"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// URIs are not parsed by net/url, which knows neither lists of hosts nor which
// bytes came from a variable, and which quotes its input in errors. No error
// here holds any part of a URI: in a mistyped one, any part may be the password.

const (
	exampleMySQL    = "mysql://user:${PASSWORD}@host:3306"
	examplePostgres = "postgres://user:${PASSWORD}@host:5432/database"
	exampleKafka    = "kafka://user:${PASSWORD}@host:9092"
)

var (
	errParameters = errors.New("parameters after ? are not supported; remove them (TLS has the key tls, beside uri), or write %3F for a ? in a password or a path")

	parameterSyntax = regexp.MustCompile(`\?[\w.-]+=`)
	hostName        = regexp.MustCompile(`^[\w.-]+$`)
)

// uri reads a URI of one of the given schemes. Scheme is set if it is valid,
// even if the rest is not.
func (v value) uri(schemes ...string) URI {
	e, ok := v.expanded()
	if !ok {
		return URI{}
	}
	written, _, _ := strings.Cut(e.text, ":")
	u := URI{Scheme: strings.ToLower(written)}
	if u.Scheme == "postgresql" {
		u.Scheme = SchemePostgres
	}
	if !slices.Contains(schemes, u.Scheme) {
		if u.Scheme == SchemePostgres {
			v.fail("PostgreSQL can only be a source; %s", suggest("", schemes))
		} else {
			v.fail("the scheme before :// is missing or not valid here; %s", suggest(u.Scheme, schemes))
		}
		return URI{}
	}

	rest := e.from(min(len(written)+1, len(e.text)))
	var err error
	switch u.Scheme {
	case SchemeMySQL:
		err = u.parseMySQL(rest)
	case SchemePostgres:
		err = u.parsePostgres(rest)
	case SchemeKafka:
		err = u.parseKafka(rest)
	case SchemeFile:
		if u.Path, err = parseFilePath(rest, e.fromVariable[0]); err == nil {
			u.Path = v.absolutePath(u.Path)
		}
	case SchemeStdout:
		if strings.Trim(rest.text, "/") != "" {
			err = errors.New(`stdout takes no address or parameters; write "stdout:"`)
		}
	}
	if err != nil {
		v.fail("%v", err)
	}
	return u
}

func (u *URI) parseMySQL(rest expansion) (err error) {
	at := strings.LastIndexByte(rest.text, '@')
	if !strings.HasPrefix(rest.text, "//") || at < 0 {
		return errors.New("a user and a host are needed; write it like " + exampleMySQL)
	}
	if err := u.parseLogin(rest, at, exampleMySQL); err != nil {
		return err
	}
	if u.Hosts, err = parseHosts(rest.text[at+1:], "3306", "name databases in tables"); err != nil {
		return err
	}
	if len(u.Hosts) > 1 {
		return errors.New("MySQL takes one host; remove the others")
	}
	return nil
}

func (u *URI) parsePostgres(rest expansion) (err error) {
	at := strings.LastIndexByte(rest.text, '@')
	if !strings.HasPrefix(rest.text, "//") || at < 0 {
		return errors.New("a user, a host and a database are needed; write it like " + examplePostgres)
	}
	if err := u.parseLogin(rest, at, examplePostgres); err != nil {
		return err
	}
	host, database, _ := strings.Cut(rest.text[at+1:], "/")
	if u.Hosts, err = parseHosts(host, "5432", ""); err != nil {
		return err
	}
	switch {
	case len(u.Hosts) > 1:
		return errors.New("PostgreSQL takes one host; remove the others")
	case strings.Contains(database, "?"):
		return errParameters
	case database == "":
		return errors.New("a database is needed after the host; write it like " + examplePostgres)
	}
	u.Database, err = unescape(rest.from(len(rest.text)-len(database)), rest.fromVariable[at])
	return err
}

// parseLogin reads the user and the password, which end at the @ with index at.
func (u *URI) parseLogin(rest expansion, at int, example string) (err error) {
	// If a variable gave the @, it holds a URI, with its escapes, not a bare password.
	login, variableIsURI := rest.slice(len("//"), at), rest.fromVariable[at]
	for _, match := range parameterSyntax.FindAllStringIndex(login.text, -1) {
		if variableIsURI || !login.fromVariable[match[0]] {
			return errParameters // the last @ may belong to a parameter
		}
	}
	user, _, hasPassword := strings.Cut(login.text, ":")
	if u.User, err = unescape(login.slice(0, len(user)), variableIsURI); err != nil {
		return err
	}
	if u.User == "" {
		return errors.New("the user is empty; write it like " + example)
	}
	if hasPassword {
		password, err := unescape(login.from(len(user)+1), variableIsURI)
		if err != nil {
			return err
		}
		u.Password = NewSecret(password)
	}
	return nil
}

func (u *URI) parseKafka(rest expansion) (err error) {
	hosts, ok := strings.CutPrefix(rest.text, "//")
	if !ok {
		return errors.New("a broker is needed; write it like kafka://host:9092,other:9092")
	}
	if at := strings.LastIndexByte(rest.text, '@'); at >= 0 {
		if err := u.parseLogin(rest, at, exampleKafka); err != nil {
			return err
		}
		if u.Password == (Secret{}) {
			return errors.New("logging in to Kafka takes a password; write it like " + exampleKafka)
		}
		hosts = rest.text[at+1:]
	}
	u.Hosts, err = parseHosts(hosts, "9092", "name topics in topic")
	return err
}

func parseHosts(text, defaultPort, adviceOnPath string) ([]string, error) {
	if strings.Contains(text, "?") {
		return nil, errParameters
	}
	list, path, _ := strings.Cut(text, "/")
	if path != "" {
		return nil, errors.New("a path after the host has no meaning; remove it, and " + adviceOnPath)
	}
	var hosts []string
	for address := range strings.SplitSeq(list, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(address)
		if err != nil || !validHost(host) {
			return nil, errors.New("a host is missing or not valid; write it like db.example.com:" + defaultPort + " or [::1]:" + defaultPort)
		}
		if !validPort(port) {
			return nil, errors.New("a port is not valid; use a number from 1 to 65535")
		}
		hosts = append(hosts, net.JoinHostPort(host, port))
	}
	return hosts, nil
}

func validHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || hostName.MatchString(host)
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0
}

func parseFilePath(rest expansion, variableIsURI bool) (string, error) {
	const advice = "write it like file:///var/changes.jsonl, or file:changes.jsonl for the working directory"
	if strings.HasPrefix(rest.text, "//") {
		// In file://out/changes.jsonl, out is by the standard a host and not a folder.
		if rest = rest.from(len("//")); !strings.HasPrefix(rest.text, "/") && !strings.HasPrefix(rest.text, "./") {
			return "", errors.New("file:// needs an absolute path; " + advice)
		}
	}
	if rest.text == "" || strings.HasSuffix(rest.text, "/") {
		return "", errors.New("a file's name is needed; " + advice)
	}
	if strings.Contains(rest.text, "?") {
		return "", errParameters
	}
	return unescape(rest, variableIsURI)
}

// unescape decodes %XX, though not in what variables gave unless told to.
func unescape(e expansion, inVariablesToo bool) (string, error) {
	var text []byte
	for i := 0; i < len(e.text); i++ {
		if e.text[i] != '%' || (e.fromVariable[i] && !inVariablesToo) {
			text = append(text, e.text[i])
			continue
		}
		decoded, err := hex.DecodeString(e.text[i+1 : min(i+3, len(e.text))])
		if err != nil || len(decoded) != 1 {
			return "", errors.New("a % does not start an escape; write it as %25, or take that part from a ${VARIABLE}")
		}
		text = append(text, decoded[0])
		i += 2
	}
	return string(text), nil
}
