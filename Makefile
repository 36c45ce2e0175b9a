GO ?= go

# The race detector needs a C compiler. CI fails without one rather than test less.
ifeq ($(CI),true)
RACE := -race
else
RACE ?= $(shell command -v "$$($(GO) env CC)" >/dev/null && echo -race)
endif

# The dashboard's test needs Chromium, which takes root to install. CI fails without it too.
ifeq ($(CI),true)
WITH_BROWSER := -tags browser
else
WITH_BROWSER ?= $(shell (command -v chromium || command -v chromium-browser || command -v google-chrome) >/dev/null && echo -tags browser)
endif

# Packages that have no concurrency of their own, or that test the built program, run without it: it would
# only make them slow. The rest run with it.
SERIAL := /(canal|config|debezium|dialect|e2e|jsontext|mysqlddl|mysqljson|sqltext)$$
PLAIN = CGO_ENABLED=0 $(GO) test $(1) $$($(GO) list ./... | grep -E '$(SERIAL)')
RACED = CGO_ENABLED=$(if $(RACE),1,0) $(GO) test $(RACE) $(1) $$($(GO) list ./... | grep -Ev '$(SERIAL)')

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
STAMP = -X main.release=$(VERSION)
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: build dist test soak lint demo bench

build:
	CGO_ENABLED=0 $(GO) build -ldflags '$(STAMP)' -o bin/tailrace ./cmd/tailrace

dist:
	$(if $(VERSION),,$(error git cannot name this version; run make dist VERSION=v1.2.3))
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch $(GO) build -trimpath -ldflags '-s -w $(STAMP)' \
			-o dist/tailrace-$(subst /,-,$(VERSION))-$$os-$$arch ./cmd/tailrace; \
	done
	cp deploy/tailrace.service deploy/tailrace.schema.json dist
	cd dist && $(SHA256) tailrace* >SHA256SUMS

test:
	$(if $(RACE),,@echo "Testing without the race detector, which needs a C compiler.")
	$(if $(WITH_BROWSER),,@echo "Not testing the dashboard in a browser, which needs chromium or google-chrome on PATH.")
	$(call RACED,-timeout 20m)
	$(call PLAIN,$(WITH_BROWSER) -parallel 5 -timeout 20m)

soak:
	CGO_ENABLED=0 $(GO) test -tags soak -count 1 -p 1 -timeout 6h ./...

lint:
	$(GO) vet -tags soak ./...
	.ci/golangci-lint run ./...

demo:
	$(GO) run ./internal/demo

# For example: make bench BENCH_FLAGS="-jobs ^apply -scale 0.5"
bench:
	@$(GO) run ./internal/bench $(BENCH_FLAGS)
