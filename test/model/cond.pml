/* Cond: native/core/primitives/cond.cc and lib/signals/cond.ts, over a lock that does what mutex.pml shows.
 *
 * A producer adds tokens under the lock and signals, before or after it unlocks. A consumer waits
 * while there is none. Nobody may be left waiting beside a token.
 */
#include "threads.pml"

#define UNLOCK_BEFORE_PUBLISH 1
#define WITHDRAW_DROPS_SIGNAL 2
#define SIGNAL_DIES_WITH_WAITER 3
#define LEAVE_BEFORE_RETAKING 4
#define HOLDER_DEATH_WAKES_NOBODY 5
#define EVERY_REAPING_WAKES_ALL 6
#define SIGNAL_GOES_TO_ANY 7

/* The lock. Its holder is a thread plus one. */
byte holder, deaths;
byte tokens;

/* Each thread has one record at most. `arrival` is its place and its serial, or zero if free. */
byte arrivals;
byte arrival[3], count[3];
bool isWoken[3], isSignalled[3];

/* What the checks know, and the protocol does not. */
byte signalsGiven;  /* less the wake-ups that they have caused */
bool hasDeathToTell; /* the lock's holder or a signalled waiter has died */
bool isExcused;      /* a thread has failed in a way that no Cond can make up for */
hidden byte no_spurious_wake_up, longest_waiter_first;

mtype = {
  User_produce, User_unlock, User_consume, EventLoop,
  Cond_signal, Cond_signal_isAlive, Cond_signal_change, Cond_broadcast, Cond_signalAll,
  CondWait_start, CondWait_extend, WordLock_suspend, SignalRequest_leave,
  CondWait_repair, Cond_broadcastPast, Record_free, Mutex_repair, CondWait_repair_deaths,
  CondWait_withdraw
};

#define IS_WAITING(t) (count[t] > 0)
#define PLACE(t) (IS_WAITING(t) -> arrival[t] : 255)
#define IS_OLDEST(t) \
  (IS_WAITING(t) && PLACE(t) <= PLACE(0) && PLACE(t) <= PLACE(1) && PLACE(t) <= PLACE(2))
#define FIRST(holds) (holds(0) -> 0 : (holds(1) -> 1 : (holds(2) -> 2 : NOBODY)))
#define STATE_OF(t) (arrival[t] << 4 | count[t] << 2 | isWoken[t] << 1 | isSignalled[t])
#define signalsIn (members - count[me])

/* Whether a thread has anything to do unprompted. It depends on variables of its own. */
bool isIdle[3];
#define IS_ASLEEP(t) (at[t] == EventLoop && isIdle[t] && !isWoken[t])
#define IS_AT_REST(t) (IS_GONE(t) || IS_ASLEEP(t))

byte patrolsMade[3];
#define patrols patrolsMade[me]
#define HAS_PATROLS_LEFT(t) (IS_ASLEEP(t) && patrolsMade[t] < patrolsLeft)

inline free(t) {
  arrival[t] = 0; count[t] = 0; isWoken[t] = false; isSignalled[t] = false
}

inline signal(t, left) {
  count[t] = left; isWoken[t] = true; isSignalled[t] = true
}

inline forgetRun() {
  members = 0; collected = 0; finished = 0; lockDeaths = 0
}

inline onFailure(how) {
  hasDeathToTell = hasDeathToTell || (how == Dead && (holder == me + 1 || isSignalled[me]));
  /* A producer that fails outside the lock never signals, and a stopped waiter keeps its signal. */
  isExcused = isExcused || (owed > 0 && holder != me + 1) ||
              (how == Stopped && (holder == me + 1 || arrival[me] != 0));
  forgetRun();
  owed = 0; first = 0; seen = 0; cursor = 0; target = 0; signalled = 0; timedOut = 0;
  patrols = 0;
  isLastTry = false; isIdle[me] = false
}

inline toEventLoop() {
  isIdle[me] = signalled + timedOut == 0 && signalsIn == collected;
  pc = (arrival[me] -> EventLoop : Finished)
}

/* A thread that waits for the lock repairs it too. */
#define MAY_LOCK (holder == 0 || IS_DEAD(holder - 1))
inline lock(then) {
  deaths = deaths + (holder != 0);
  holder = me + 1;
  isIdle[me] = false;
  pc = then
}

inline signalDone() {
  owed = 0; first = 0; seen = 0; cursor = 0;
  pc = (holder == me + 1 -> User_unlock : Finished)
}

inline producerSteps() {
  if
  :: d_step { pc == Start && MAY_LOCK -> lock(User_produce) }
  :: d_step { pc == User_produce -> tokens++; owed = 1; pc = Cond_signal }
  :: d_step { pc == User_produce -> tokens++; owed = 1; pc = User_unlock }
  :: d_step { pc == User_produce -> tokens = tokens + 2; owed = 2; pc = Cond_broadcast }
  :: d_step { pc == User_produce -> tokens = tokens + 2; owed = 2; pc = User_unlock }
  :: d_step { pc == User_unlock ->
       holder = 0;
       if
       :: owed == 0 -> toEventLoop()
       :: else -> pc = (owed == 1 -> Cond_signal : Cond_broadcast)
       fi }

  :: d_step { pc == Cond_signal ->
       first = (BROKEN == SIGNAL_GOES_TO_ANY -> FIRST(IS_WAITING) : FIRST(IS_OLDEST));
       if
       :: first == NOBODY -> signalDone()
       :: else -> seen = STATE_OF(first); pc = Cond_signal_isAlive
       fi }
  :: d_step { pc == Cond_signal_isAlive -> buryIfDead(Cond_signal_change) }
  :: d_step { pc == Cond_signal_change ->
       if
       :: STATE_OF(first) == seen ->
         CHECK(longest_waiter_first, IS_OLDEST(first));
         /* It died after the check, and so with the signal. */
         hasDeathToTell = hasDeathToTell || IS_DEAD(first);
         signal(first, count[first] - 1);
         signalsGiven++;
         signalDone()
       :: else -> first = 0; seen = 0; pc = Cond_signal
       fi }

  /* One record at a time. */
  :: d_step { pc == Cond_broadcast ->
       if
       :: cursor < 3 && IS_WAITING(cursor) ->
         first = cursor;
         seen = STATE_OF(first);
         buryIfDead(Cond_signalAll)
       :: cursor < 3 && !IS_WAITING(cursor) -> cursor++
       :: else -> signalDone()
       fi }
  :: d_step { pc == Cond_signalAll ->
       if
       :: arrival[first] == seen >> 4 && IS_WAITING(first) ->
         hasDeathToTell = hasDeathToTell || IS_DEAD(first);
         signalsGiven = signalsGiven + count[first];
         signal(first, 0)
       :: else
       fi;
       first = 0; seen = 0;
       cursor++;
       pc = Cond_broadcast }
  fi
}

#define WAKES_ALL \
  (((seen & 1) && BROKEN != SIGNAL_DIES_WITH_WAITER) || BROKEN == EVERY_REAPING_WAKES_ALL)

/* WaitList::buryIfDead and bury, for `first` and `seen`. */
inline buryIfDead(ifAlive) {
  if
  :: !IS_DEAD(first) -> pc = ifAlive
  :: else ->
    target = 0;
    pc = (WAKES_ALL -> Cond_broadcastPast : Record_free)
  fi
}

inline burialSteps() {
  if
  :: d_step { pc == Cond_broadcastPast ->
       if
       :: IS_WAITING(target) && arrival[first] == seen >> 4 && !IS_DEAD(target) -> signal(target, 0)
       :: else
       fi;
       target = (target + 1) % 3;
       pc = (target == 0 -> Record_free : pc) }
  :: d_step { pc == Record_free ->
       if
       :: STATE_OF(first) == seen -> free(first)
       :: else
       fi;
       first = 0; seen = 0;
       cursor = cursor + (owed == 2);
       pc = (owed == 0 -> CondWait_repair : (owed == 1 -> Cond_signal : Cond_broadcast)) }
  fi
}

#define IS_SIGNALLED_CORPSE(t) (IS_DEAD(t) && isSignalled[t])
#define IS_CORPSE(t) (IS_DEAD(t) && arrival[t])

inline patrol() { isIdle[me] = false; pc = CondWait_repair }

inline patrolSteps() {
  if
  :: d_step { MAY(EARLY_PATROL) && pc == EventLoop -> upsets++; patrol() }
  :: d_step { MAY(TIMEOUT) && pc == EventLoop && members > collected ->
       upsets++;
       isLastTry = true;
       patrol() }
  /* Each waiter sees to a death of the lock's holder for itself, so each gets its patrols. */
  :: d_step { pc == EventLoop && ALL(IS_AT_REST) && patrols < patrolsLeft -> patrols++; patrol() }
  :: d_step { pc == EventLoop && ALL(IS_AT_REST) && patrols == patrolsLeft ->
       CHECK(waiter_gets_through, tokens == 0 || isExcused || ANY(HAS_PATROLS_LEFT)) }

  :: d_step { pc == CondWait_repair ->
       first = FIRST(IS_SIGNALLED_CORPSE);
       if
       :: first == NOBODY -> first = 0; pc = Mutex_repair
       :: else -> seen = STATE_OF(first); buryIfDead(Mutex_repair)
       fi }
  /* WaitList::reapDeadFront and sweep, which are never relied on. */
  :: d_step { pc == CondWait_repair && ANY(IS_CORPSE) ->
       first = FIRST(IS_CORPSE);
       seen = STATE_OF(first);
       buryIfDead(Mutex_repair) }
  :: d_step { pc == Mutex_repair ->
       if
       :: holder != 0 && IS_DEAD(holder - 1) -> deaths++; holder = 0
       :: else
       fi;
       pc = CondWait_repair_deaths }
  :: d_step { pc == CondWait_repair_deaths ->
       if
       :: deaths != lockDeaths && IS_WAITING(me) && BROKEN != HOLDER_DEATH_WAKES_NOBODY ->
         signal(me, 0)
       :: else
       fi;
       if
       :: isLastTry -> isLastTry = false; pc = CondWait_withdraw
       :: else -> toEventLoop()
       fi }
  fi
}

inline consumerSteps() {
  if
  :: d_step { pc == Start && MAY_LOCK -> lock(User_consume) }
  /* A second async task of the thread, which may share its record. */
  :: d_step { MAY(SECOND_CALL) && pc == EventLoop && members < 3 && MAY_LOCK ->
       upsets++;
       lock(User_consume) }
  :: d_step { pc == User_consume ->
       if
       :: tokens > 0 -> tokens--; pc = User_unlock
       :: tokens == 0 && arrival[me] -> pc = CondWait_extend
       :: else ->
         lockDeaths = deaths;
         holder = (BROKEN == UNLOCK_BEFORE_PUBLISH -> 0 : holder);
         pc = CondWait_start
       fi }
  :: d_step { pc == CondWait_start ->
       arrivals++;
       arrival[me] = arrivals;
       count[me] = 1;
       members = 1;
       pc = WordLock_suspend }
  /* A task that would need a second record gives up instead. */
  :: d_step { pc == CondWait_extend ->
       if
       :: arrivals == arrival[me] && deaths == lockDeaths && count[me] < 3 -> members++; count[me]++
       :: else
       fi;
       pc = WordLock_suspend }
  :: d_step { pc == WordLock_suspend -> holder = (holder == me + 1 -> 0 : holder); toEventLoop() }

  /* Wait::poll and CondWait::attempt */
  :: d_step { pc == EventLoop && (isWoken[me] || signalsIn > collected) ->
       isWoken[me] = false;
       if
       :: signalsIn > collected ->
         CHECK(no_spurious_wake_up, signalsGiven > 0 || hasDeathToTell);
         signalsGiven = signalsGiven - (signalsGiven > 0);
         collected++;
         signalled++;
         isSignalled[me] = isSignalled[me] && BROKEN != LEAVE_BEFORE_RETAKING
       :: else
       fi;
       toEventLoop() }
  :: d_step { MAY(CANCEL) && pc == EventLoop && members > collected ->
       upsets++;
       isIdle[me] = false;
       pc = CondWait_withdraw }
  :: d_step { pc == CondWait_withdraw ->
       if
       :: signalsIn == collected || BROKEN == WITHDRAW_DROPS_SIGNAL ->
         count[me] = count[me] - (count[me] > 0);
         members--;
         timedOut++
       :: else
       fi;
       toEventLoop() }

  /* Taking the lock again. A task whose wait has failed, which `isLastTry` marks from here on,
   * leaves the tokens alone. */
  :: d_step { pc == EventLoop && signalled > 0 && MAY_LOCK ->
       signalled--;
       finished++;
       lock(SignalRequest_leave) }
  :: d_step { pc == EventLoop && timedOut > 0 && MAY_LOCK ->
       timedOut--;
       lock(SignalRequest_leave);
       isLastTry = true }
  :: d_step { pc == SignalRequest_leave ->
       if
       :: members == finished && timedOut == 0 -> free(me); forgetRun()
       /* CondWait::finishSignal */
       :: else -> isSignalled[me] = isSignalled[me] && (isLastTry || signalsIn != finished)
       fi;
       pc = (isLastTry -> User_unlock : User_consume);
       isLastTry = false }
  fi
}

active [THREADS] proctype thread() {
  byte members, collected, finished, lockDeaths; /* CondWait */
  byte signalled, timedOut; /* tasks that have yet to take the lock again */
  byte owed;                /* tokens that have yet to be signalled */
  byte first, seen, cursor, target;
  bool isLastTry;
end: /* A waiter that is left asleep fails waiter_gets_through. */
  do
  :: producerSteps()
  :: consumerSteps()
  :: patrolSteps()
  :: burialSteps()
  :: failureSteps()
  od
}
