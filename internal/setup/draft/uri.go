package draft

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

var (
	wholeVariable = regexp.MustCompile(`^\$\{(\w+|file:.+)\}$`)
	// The last @ ends the login, as it does in the configuration.
	login        = regexp.MustCompile(`(?s)^([A-Za-z][\w+.-]*://(?:\$\{[^}]*\}|\$+[^{:]|[^:$])*\$*):(.*)(@[^@]*)$`)
	withDatabase = regexp.MustCompile(`(?is)^(mysql://.*@[^@/]+)/([^@/?]+)$`)
)

// Secret returns what to write for a password, which the given variable then holds.
func (f *File) Secret(variable, password string) string {
	if password == "" {
		return ""
	}
	if f.Secrets == nil {
		f.Secrets = map[string]string{}
	}
	f.Secrets[variable] = password
	return "${" + variable + "}"
}

// WithoutPassword returns a URI with its password moved into the given variable.
func (f *File) WithoutPassword(variable, uri string) (string, error) {
	match := login.FindStringSubmatch(uri)
	if match == nil || wholeVariable.MatchString(match[2]) || strings.HasPrefix(strings.ToLower(uri), "file:") {
		return uri, nil
	}
	password, err := url.PathUnescape(match[2])
	if err != nil { // which would show the password
		return "", errors.New("a % in the password does not start an escape; write it as %25, or write '${VARIABLE}' for the password")
	}
	return match[1] + ":" + f.Secret(variable, password) + match[3], nil
}

// CutDatabase takes the database, if any, off the end of a MySQL URI, where other programs have it.
func CutDatabase(uri string) (rest, database string) {
	match := withDatabase.FindStringSubmatch(uri)
	if match == nil {
		return uri, ""
	}
	if name, err := url.PathUnescape(match[2]); err == nil {
		return match[1], name
	}
	return match[1], match[2]
}
