package testenv

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	condaForgeURL     = "https://conda.anaconda.org/conda-forge"
	condaMirrorEnv    = "TAILRACE_CONDA_MIRROR"
	micromambaRelease = "micromamba-2.9.0-0"
)

var micromambaBuilds = map[string]struct{ subdir, checksum string }{
	"linux/amd64": {"linux-64", "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd"},
	"linux/arm64": {"linux-aarch64", "e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f"},
}

// CondaBin returns the bin folder of the cached environment called name, first
// creating it from the given conda-forge packages, such as "etcd=3.5". Change
// the name when the packages change.
func CondaBin(ctx context.Context, name string, packages ...string) (string, error) {
	root, err := cacheDir()
	if err != nil {
		return "", err
	}
	return condaBinIn(ctx, root, name, packages...)
}

func condaBinIn(ctx context.Context, cache, name string, packages ...string) (string, error) {
	prefix, err := cachedIn(ctx, cache, name, func(prefix string) error {
		installer, err := condaInstaller(ctx)
		if err != nil {
			return err
		}
		notify("installing %s from conda-forge into %s", strings.Join(packages, " "), prefix)
		channel := cmp.Or(os.Getenv(condaMirrorEnv), "conda-forge")
		args := []string{"create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", channel}
		cmd := exec.Command(installer, append(args, packages...)...)
		if root, err := cacheDir(); err == nil && strings.HasPrefix(installer, root) {
			// Our own micromamba keeps its downloads in the cache too.
			cmd.Env = append(os.Environ(), "MAMBA_ROOT_PREFIX="+filepath.Join(root, "mamba"))
		}
		return run(ctx, cmd)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(prefix, "bin"), nil
}

func condaInstaller(ctx context.Context) (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	build, ok := micromambaBuilds[platform]
	if !ok {
		return "", fmt.Errorf("no micromamba is pinned for %s: put micromamba, mamba or conda on PATH", platform)
	}
	dir, err := cached(ctx, micromambaRelease, func(dir string) error {
		notify("fetching %s from conda-forge into %s", micromambaRelease, dir)
		channel := strings.TrimRight(cmp.Or(os.Getenv(condaMirrorEnv), condaForgeURL), "/")
		archive, err := download(ctx, channel+"/"+build.subdir+"/"+micromambaRelease+".tar.bz2", build.checksum)
		if err != nil {
			return err
		}
		return extractProgram(archive, "bin/micromamba", dir)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "micromamba"), nil
}

// extractProgram writes one member of a .tar.bz2 archive into dir.
func extractProgram(archive []byte, member, dir string) error {
	files := tar.NewReader(bzip2.NewReader(bytes.NewReader(archive)))
	for {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("find %s in its archive: %w", member, err)
		}
		if header.Name == member {
			break
		}
	}
	program, err := io.ReadAll(files)
	if err != nil {
		return fmt.Errorf("unpack %s: %w", member, err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, filepath.Base(member)), program, 0o755)
}
