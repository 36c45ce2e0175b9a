package config

import (
	"os"
	"strings"
	"testing"
)

func writeSecret(t *testing.T, content string) {
	t.Helper()
	if err := os.WriteFile("secret", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestSecretsFromFiles(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("CREDENTIALS_DIRECTORY", dir)
	const odd = ` p@ss:w/rd%25?a=b#${HOME}"é `
	for _, c := range []struct{ written, content, want string }{
		{"${file:secret}", odd, odd},
		{"${file:" + dir + "/secret}", odd + "\n", odd},
		{"${file:${CREDENTIALS_DIRECTORY}/secret}", "\ufeff" + odd + "\r\n", odd},
		{"${file:secret}", "\xff\xfep\x00w\x00\r\x00\n\x00", "pw"}, // as PowerShell writes it
		{"$${file:secret}", "unread", "${file:secret}"},
	} {
		writeSecret(t, c.content)
		equal(t, mustLoad(t, edited("hunter2", c.written)).Sources["shop"].URI.Password.Reveal(), c.want)
	}

	writeSecret(t, "mysql://cdc:p%25ss@db\n")
	equal(t, mustLoad(t, edited("mysql://cdc:hunter2@db", "${file:secret}")).Sources["shop"].URI.Password.Reveal(), "p%ss")
}

func TestProblemsWithSecretFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("MISTAKEN", "hunter2")
	for _, c := range []struct{ written, content, want string }{
		{"${file:absent}", "", `:4: uri: file "absent" cannot be read (no such file or directory)`},
		{"${file:${MISTAKEN}}", "", `file "${MISTAKEN}" cannot be read`},
		{"${file:${NO_SUCH_FOLDER}/secret}", "", "NO_SUCH_FOLDER is not set"},
		{"${file:~/secret}", "", "write ${HOME}"},
		{"${file:.}", "", "is a directory"},
		{"${file:}", "", "malformed"},
		{"${file:secret}", "\n", "is empty"},
		{"${file:secret}", "hunter2\xe9", "not UTF-8"},
		{"${file:secret}", strings.Repeat("hunter2", 10_000), "larger than 64KiB"},
	} {
		writeSecret(t, c.content)
		_, err := load(t, edited("hunter2", c.written))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: want one problem, with %q and no secret; got %v", c.written, c.want, err)
		}
	}
}
