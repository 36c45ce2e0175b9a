package connector

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

var (
	// reference is a placeholder that Kafka Connect, or a script before it, fills in.
	reference         = regexp.MustCompile(`\$\{[^{}]*\}`)
	variableReference = regexp.MustCompile(`^\$\{(?:env:)?([A-Za-z_]\w*)\}$`)
	folderReference   = regexp.MustCompile(`^\$\{(?:dir|directory):(/[^:]*):([^:]+)\}$`)
)

// variable returns what stands in the file for a value that has a placeholder. Without one it returns false.
func (t *translator) variable(name, value string) (string, bool) {
	if match := variableReference.FindStringSubmatch(value); match != nil {
		return "${" + match[1] + "}", true
	}
	if match := folderReference.FindStringSubmatch(value); match != nil {
		return "${file:" + strings.TrimSuffix(match[1], "/") + "/" + match[2] + "}", true
	}
	if !reference.MatchString(value) {
		return "", false
	}
	t.differs("${"+name+"}", "export it with the value of "+strings.Join(reference.FindAllString(value, -1), " and ")+", which only Kafka Connect can look up")
	return "${" + name + "}", true
}

func (t *translator) orVariable(name, value string) string {
	if variable, ok := t.variable(name, value); ok {
		return variable
	}
	return value
}

// login returns the start of a URI's authority, with the variables PREFIX_USER and PREFIX_PASSWORD where they are needed.
func (t *translator) login(prefix, user, password string) string {
	login, ok := t.variable(prefix+"_USER", user)
	if !ok {
		login = strings.ReplaceAll(url.QueryEscape(user), "+", "%20")
	}
	if variable, ok := t.variable(prefix+"_PASSWORD", password); ok {
		login += ":" + variable
	} else if password != "" {
		login += ":" + t.file.Secret(prefix+"_PASSWORD", password)
	}
	return login + "@"
}

func (t *translator) translateSource(overridden bool) {
	host, port, user := t.value("", "database.hostname"), t.value("3306", "database.port"), t.value("", "database.user")
	password := t.properties["database.password"] // spaces count
	t.take("database.password")
	if !overridden {
		if strings.Contains(host, ":") && !strings.ContainsAny(host, "[$") {
			host = "[" + host + "]"
		}
		uri := "mysql://" + t.login("SOURCE", user, password) + t.orVariable("SOURCE_HOST", host) + ":" + t.orVariable("SOURCE_PORT", port)
		t.file.Source.Set("uri", draft.Template(uri), "")
	}
	switch mode := strings.ToLower(t.value("preferred", "database.ssl.mode")); mode {
	case "disabled", "disable":
	case "preferred":
		t.TLSOptional = true
		t.file.Source.Set("tls", "{verify: none}", "encrypted, as Debezium prefers; remove it if the server has no TLS")
	case "required", "trust":
		t.file.Source.Set("tls", "{verify: none}", "encrypted, but any certificate passes")
	default:
		t.file.Source.Set("tls", "true", "")
		if mode == "verify_ca" || mode == "verify-ca" {
			t.differs("database.ssl.mode", "the host name is checked too; to check only the authority, set tls: {ca: FILE, verify: ca}")
		}
	}
	t.javaStore("database.ssl.truststore", exportAuthority)
	t.javaStore("database.ssl.keystore", exportClient)
}

const (
	exportAuthority = "export the authority with `keytool -exportcert -rfc`, and give that file as ca under tls"
	exportClient    = "export the certificate and key with `openssl pkcs12 -nodes`, and give them as cert and key under tls"
)

func (t *translator) javaStore(key, remedy string) {
	if _, set := t.take(key); set {
		t.differs(key, "Java's key stores cannot be read; "+remedy)
	}
}

// producerPrefixes are where a producer's settings may be, the likeliest first. The schema history's as a rule
// uses the same cluster as the worker, whose own file is not at hand.
var producerPrefixes = []string{"producer.override.", "producer.", "", "schema.history.internal.producer.", "database.history.producer."}

func producerKeys(name string) (keys []string) {
	for _, prefix := range producerPrefixes {
		keys = append(keys, prefix+name)
	}
	return keys
}

var (
	jaasOption     = regexp.MustCompile(`\b(username|password)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))`)
	jaasEscape     = regexp.MustCompile(`\\(.)`)
	listenerScheme = regexp.MustCompile(`\w+://|\s`)
)

// translateKafka takes the brokers from the given URI, if there is one, and then also the login if that has one.
func (t *translator) translateKafka(given string) {
	brokers := t.value("", slices.Concat(producerKeys("bootstrap.servers"),
		[]string{"schema.history.internal.kafka.bootstrap.servers", "database.history.kafka.bootstrap.servers"})...)
	if given != "" {
		brokers = given[len("kafka://"):]
	} else if brokers == "" {
		brokers = "${KAFKA_BROKERS}"
		t.differs(brokers, "the connector names no broker; export it with the worker's bootstrap.servers, or give --to")
	} else {
		brokers = t.orVariable("KAFKA_BROKERS", listenerScheme.ReplaceAllString(brokers, ""))
	}
	protocol := strings.ToUpper(t.value("PLAINTEXT", producerKeys("security.protocol")...))
	mechanism := strings.ToLower(t.value("GSSAPI", producerKeys("sasl.mechanism")...))
	jaas := t.value("", producerKeys("sasl.jaas.config")...)
	logsIn := strings.HasPrefix(protocol, "SASL")
	if logsIn && !slices.Contains([]string{"plain", "scram-sha-256", "scram-sha-512"}, mechanism) {
		t.differs("sasl.mechanism", strings.ToUpper(mechanism)+" is not supported; give the sink a user for PLAIN or SCRAM")
		logsIn = false
	}
	if logsIn && !strings.Contains(brokers, "@") {
		brokers = t.jaasLogin(jaas) + brokers
	}
	t.file.Sink.Set("uri", draft.Template("kafka://"+brokers), "")
	if logsIn {
		t.file.Sink.Set("sasl", mechanism, "")
	}
	if protocol != "PLAINTEXT" && protocol != "SASL_PLAINTEXT" {
		t.file.Sink.Set("tls", t.kafkaTLS(), "")
	}
	if compression := t.value("", producerKeys("compression.type")...); compression != "" {
		t.file.Sink.Set("compression", draft.Text(strings.ToLower(compression)), "")
	}
	for _, setting := range [][2]string{{"partitions", "partitions"}, {"replication-factor", "replication.factor"}} {
		if count := t.value("-1", "topic.creation.default."+setting[1]); count != "-1" {
			t.file.Sink.Set(setting[0], draft.Text(count), "for new topics")
		}
	}
	required := t.word("exactly.once.support", "requested", "required") == "required"
	if enabled := t.word("exactly.once.source.support", "disabled", "preparing", "enabled") == "enabled"; required || enabled {
		t.file.Sink.Set("delivery", "exactly-once", "")
	}
}

func (t *translator) jaasLogin(jaas string) string {
	options := map[string]string{}
	for _, match := range jaasOption.FindAllStringSubmatch(jaas, -1) {
		options[match[1]] = jaasEscape.ReplaceAllString(match[2]+match[3]+match[4], "$1")
	}
	if options["username"] == "" {
		t.differs("sasl.jaas.config", "it names no user; export KAFKA_USER and KAFKA_PASSWORD")
		return "${KAFKA_USER}:${KAFKA_PASSWORD}@"
	}
	return t.login("KAFKA", options["username"], options["password"])
}

func (t *translator) kafkaTLS() string {
	var settings []string
	store := func(name, remedy string, keys ...string) {
		location := t.value("", producerKeys("ssl."+name+".location")...)
		switch kind := t.value("JKS", producerKeys("ssl."+name+".type")...); {
		case location == "":
		case !strings.EqualFold(kind, "PEM"):
			t.differs("ssl."+name+".location", "Java's key stores cannot be read; "+remedy)
		default:
			for _, key := range keys {
				settings = append(settings, key+": "+draft.Text(location))
			}
		}
	}
	store("truststore", exportAuthority, "ca")
	if key, set := t.first(producerKeys("ssl.endpoint.identification.algorithm")...); set && t.value("", key) == "" {
		if len(settings) > 0 {
			settings = append(settings, "verify: ca")
		} else {
			t.differs(key, "the host name is checked; to check only the authority, set tls: {ca: FILE, verify: ca}")
		}
	}
	store("keystore", exportClient, "cert", "key")
	if len(settings) == 0 {
		return "true"
	}
	return "{" + strings.Join(settings, ", ") + "}"
}
