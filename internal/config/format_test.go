package config

import (
	"strings"
	"testing"
)

const avroSample = sample + "      format: avro\n      registry: "

func TestRegistry(t *testing.T) {
	t.Setenv("PASSWORD", "a@b/c://%")
	verified := TLS{Verify: VerifyHost}
	for written, want := range map[string]Registry{
		"http://r:8081/": {URI{Scheme: "http", Hosts: []string{"r:8081"}}, SubjectsTopic},
		"HTTPS://me:${PASSWORD}@a,b:1/apis/ccompat/v7/": {URI{
			Scheme: "https", User: "me", Password: NewSecret("a@b/c://%"), Hosts: []string{"a:443", "b:1"}, Path: "/apis/ccompat/v7", TLS: verified,
		}, SubjectsTopic},
		`{uri: "https://r", tls: {verify: none}, subjects: record}`: {URI{Scheme: "https", Hosts: []string{"r:443"}, TLS: TLS{Verify: VerifyNone}}, SubjectsRecord},
	} {
		equal(t, mustLoad(t, avroSample+written).Changefeeds["events"].Sink.Registry, want)
	}
}

func TestProblemsWithFormats(t *testing.T) {
	toFile := edited("kafka://a,b:9093", "file:out")
	for text, want := range map[string]string{
		sample + "      format: avro":                                    "avro needs a schema registry",
		toFile + "      format: avro":                                    "avro needs a kafka sink",
		sample + "      format: canal":                                   "use one of debezium, avro, canal-json",
		sample + "      registry: http://r":                              "applies only to format: avro",
		toFile + "      format: canal-json\n      schemas: true":         "does not apply to format: canal-json",
		sample + "      format: canal-json\n      messages: {name: old}": "does not apply to format canal-json",
		avroSample + "http://r\n      messages: {key-schemas: no}":       "key-schemas does not apply to format: avro",
		avroSample + "http://r\n      schemas: false":                    "does not apply to format: avro",
		avroSample + "me:hunter2@r:8081":                                 "http:// or https:// is needed",
		avroSample + "http://me:hunter2":                                 "port is not valid",
		avroSample + "http://a,http://b":                                 "share one scheme",
		avroSample + "http://r?token=hunter2":                            "parameters after ?",
		avroSample + `{uri: "http://r", tls: true}`:                      "contradicts the uri's scheme, http",
		avroSample + `{uri: "https://r", tls: false}`:                    "contradicts the uri's scheme, https",
		avroSample + "{subjects: topic}":                                 "registry has no uri",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want one problem, with %q and no secret; got %v", want, err)
		}
	}
}
