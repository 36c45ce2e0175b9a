package connector

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Properties is a connector's configuration.
type Properties map[string]string

// Read takes the body of a request to Kafka Connect, the bare JSON configuration, or a .properties file.
// Its errors quote nothing from the file, which holds passwords.
func Read(content []byte) (Properties, error) {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	var properties Properties
	if bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
		if properties, err = readJSON(content); err != nil {
			return nil, err
		}
	} else {
		properties = readProperties(string(content))
	}
	switch class := properties["connector.class"]; {
	case class == "":
		return nil, errors.New("connector.class is missing; give one connector's configuration, as JSON or .properties")
	case !supportedClass.MatchString(class):
		return nil, fmt.Errorf("the connector is %q; only Debezium's for MySQL and MariaDB can be translated", class)
	}
	return properties, nil
}

var supportedClass = regexp.MustCompile(`^(io\.debezium\.connector\.\w+\.)?(MySql|MariaDb)(Connector)?$`)

func readJSON(content []byte) (Properties, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(content, &values); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += bytes.Count(content[:min(int(syntax.Offset), len(content))], []byte("\n"))
		}
		return nil, fmt.Errorf("line %d is not valid JSON", line)
	}
	if inner, ok := values["config"]; ok {
		properties, err := readJSON(inner)
		if err != nil {
			return nil, errors.New(`"config" is not an object`)
		}
		var name string
		if json.Unmarshal(values["name"], &name) == nil {
			properties["name"] = name
		}
		return properties, nil
	}
	properties := Properties{}
	for key, raw := range values {
		var text string
		var list []string
		switch {
		case string(raw) == "null":
			continue
		case json.Unmarshal(raw, &text) == nil:
		case json.Unmarshal(raw, &list) == nil:
			text = strings.Join(list, ",")
		default:
			text = string(raw)
		}
		properties[key] = text
	}
	return properties, nil
}

var (
	lineEnd      = regexp.MustCompile(`\r\n|\r|\n`)
	propertyLine = regexp.MustCompile(`^((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*(.*)$`)
	escape       = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4})+|\\.`)
)

// readProperties follows java.util.Properties, where a lone backslash before a dot vanishes.
func readProperties(text string) Properties {
	properties, pending := Properties{}, ""
	for _, line := range append(lineEnd.Split(text, -1), "") {
		line = strings.TrimLeft(line, " \t\f")
		if pending == "" && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			pending += line[:len(line)-1]
			continue
		}
		if match := propertyLine.FindStringSubmatch(pending + line); match != nil {
			properties[unescape(match[1])] = unescape(match[2])
		}
		pending = ""
	}
	return properties
}

func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(sequence string) string {
		if len(sequence) >= len(`\u0000`) {
			var units []uint16
			for _, digits := range strings.Split(sequence, `\u`)[1:] {
				unit, _ := strconv.ParseUint(digits, 16, 16) // as matched
				units = append(units, uint16(unit))
			}
			return string(utf16.Decode(units))
		}
		if at := strings.Index("tnrf", sequence[1:]); at >= 0 {
			return "\t\n\r\f"[at : at+1]
		}
		return sequence[1:]
	})
}
