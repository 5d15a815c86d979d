# Installs and builds what the benchmarks need. The package's scripts call this.
CXXFLAGS += -std=c++20 -O2 -fno-rtti -DNDEBUG -Wall -Wextra
# The very objects that `npm run build` links into the addon.
CORE := $(addprefix ../build/Release/obj.target/shmsync/,\
  $(shell grep -sEo 'native/(core|os)/\w+\.o' ../build/shmsync.target.mk))
INSTALLED := node_modules/.package-lock.json

.PHONY: harness native
.DELETE_ON_ERROR:

harness: build/addon.node $(INSTALLED)
	npx tsc

native: build/contest build/contest-go

$(INSTALLED): package-lock.json
	npm ci --include=dev >&2

build/addon.node: native/addon.cc Makefile native/system.h $(INSTALLED)
	mkdir -p build
	$(CXX) $(CXXFLAGS) -shared -fPIC -Inode_modules/node-api-headers/include $< -o $@

build/go-path: native/install-peers.sh
	mkdir -p build
	bash $< >$@

build/contest-go: native/go/main.go build/go-path
	CGO_ENABLED=0 "$$(cat build/go-path)" build -o $@ $<

build/contest: build/main.o $(CORE)
	$(CXX) $^ -o $@ -pthread -lnsync_cpp $$(pkg-config --libs absl_synchronization)

build/main.o: native/main.cc Makefile $(wildcard native/*.h ../native/*/*.h ../native/core/*/*.h) build/go-path
	$(CXX) $(CXXFLAGS) -c $< -o $@
