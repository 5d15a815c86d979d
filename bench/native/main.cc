// contest KIND/LOCK threads|processes CONTENDERS INSIDE OUTSIDE WRITE_EVERY YIELD_EVERY STRIDE
//         WINDOW_MS DIRECTORY
#include <map>

#include "ours.h"
#include "peers.h"

int main(int argc, char** argv) {
  using namespace bench;
  const std::map<std::string, void (*)(const Shape&)> contests = {
      {"mutex/shmsync", run<OurMutex>},
      {"mutex/pthread", run<PthreadMutex<PlainPthreadMutex>>},
      {"mutex/robust-pthread", run<PthreadMutex<RobustPthreadMutex>>},
      {"mutex/nsync", run<Nsync<Kind::kMutex>>},
      {"mutex/abseil", run<Abseil<Kind::kMutex>>},
      {"rwmutex/shmsync", run<OurRWMutex>},
      {"rwmutex/pthread", run<PthreadRWLock>},
      {"rwmutex/nsync", run<Nsync<Kind::kRWMutex>>},
      {"rwmutex/abseil", run<Abseil<Kind::kRWMutex>>},
      {"add-done/shmsync", run<OurWaitGroup<Kind::kAddDone>>},
      {"add-done/nsync", run<NsyncCounter<Kind::kAddDone>>},
      {"wait/shmsync", run<OurWaitGroup<Kind::kWait>>},
      {"wait/nsync", run<NsyncCounter<Kind::kWait>>},
  };
  check(argc == 11 && contests.count(argv[1]), "bad arguments");
  const auto number = [&](int index) { return std::stoi(argv[index]); };
  const Shape shape{argv[2] == std::string("processes"),
                    number(3),
                    number(4),
                    number(5),
                    number(6),
                    number(7),
                    number(8),
                    number(9),
                    argv[10]};
  check(shape.contenders <= kMaxContenders, "too many contenders");
  dieWithParent();
  contests.at(argv[1])(shape);
}
