# Installs and builds what the benchmarks need. The package's scripts call this.
CXXFLAGS += -std=c++20 -O2 -fno-rtti -DNDEBUG -Wall -Wextra
# The very objects that `npm run build` links into the addon.
CORE_SOURCES := $(wildcard ../native/core/*.cc) ../native/os/linux.cc
CORE := $(CORE_SOURCES:../%.cc=../build/Release/obj.target/shmsync/%.o)
INSTALLED := node_modules/.package-lock.json

.PHONY: harness native
.DELETE_ON_ERROR:

harness: build/addon.node $(INSTALLED)
	npx tsc

native: build/contest build/contest-go

$(INSTALLED): package-lock.json
	npm ci --include=dev >&2

build/addon.node: native/addon.cc native/system.h $(INSTALLED)
	mkdir -p build
	$(CXX) $(CXXFLAGS) -shared -fPIC -Inode_modules/node-api-headers/include $< -o $@

build/go-path: native/install-peers.sh
	mkdir -p build
	bash $< >$@

build/contest-go: native/go/main.go build/go-path
	CGO_ENABLED=0 "$$(cat build/go-path)" build -o $@ $<

build/contest: build/main.o $(CORE)
	$(CXX) $^ -o $@ -pthread -lnsync_cpp $$(pkg-config --libs absl_synchronization)

build/main.o: native/main.cc $(wildcard native/*.h ../native/*/*.h) build/go-path
	$(CXX) $(CXXFLAGS) -c $< -o $@
