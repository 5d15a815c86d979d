/* RWMutex: each call reads or writes. native/core/primitives/rw_mutex.cc, lease.h and lib/locks/read-lock.ts. */

/* The virtual functions. */
#define ATTEMPT (isReader -> ReadWait_attempt : LockWait_attempt)
#define DISPATCH RWMutex_dispatch
#define READERS_BLOCK_ME RWMutex_readersBlock
#define READERS_BLOCK_FIRST RWMutex_readersBlock_first
#define EXCLUDE_READERS RWMutex_excludeReaders
#define ADMIT_READERS RWMutex_admitReaders
#define AFTER_UNLOCK (reads[me] -> User_hold : Finished)
#define IS_STOPPED_HOLDER(t) (at[t] == Stopped && (IS_HELD_BY(t) || HAS_SHARE(t)))

#define NO_LOOK_AFTER_RENEWAL 20
#define RENEWAL_UNDOES_REVOCATION 21
#define WRITER_FORGETS_READERS 22
#define BACKING_OFF_IS_SILENT 23
#define DEAD_READER_STAYS 24

/* A lease word: the count, above a bit that is the opposite of kRevoked. */
#define L_OPEN 1
#define L_ONE  2
byte lease[3];
#define HAS_SHARE(t) (lease[t] >= L_ONE)

#include "word.pml"

mtype = {
  ReadWait_attempt, ReadWait_isHeldBack, ReadWait_revokeAll, ReadWait_take, ReadWait_renew,
  ReadWait_announceReader, ReadWait_backOff, ReadWait_lookForWriters, ReadWait_revoke,
  RWMutex_readersBlock, RWMutex_readersBlock_revokeAll,
  RWMutex_readersBlock_first, RWMutex_readersBlock_first_revokeAll,
  RWMutex_excludeReaders, RWMutex_excludeReaders_clear, RWMutex_excludeReaders_look,
  RWMutex_excludeReaders_set, Mutex_take_release, RWMutex_admitReaders,
  RWMutex_dispatch, RWMutex_dispatch_load, RWMutex_offerToReaders, RWMutex_offerToReaders_offer,
  RWMutex_dispatch_isSameWaiter, RWMutex_repair, Leases_reapDeadHolders,
  RWMutex_downgrade, RWMutex_downgrade_lease, RWMutex_runlock
};

inline allDispatchSteps() { if :: dispatchSteps() :: rwDispatchSteps() fi }
inline mutexDispatched() { pc = RWMutex_dispatch_isSameWaiter }
inline mutexRepaired() { pc = RWMutex_repair }
inline onRecovered() { pc = (isReader -> RWMutex_downgrade : pc) }
inline onFailure(how) {
  noteFailure(how);
  writer = 0; isReadersTurn = false; mustRepeat = false; joins = false
}

#define REVOKE(t) lease[t] = lease[t] & ~L_OPEN
inline Leases_revokeAll() { REVOKE(0); REVOKE(1); REVOKE(2) }

#define IS_READER(c) (record[c] & R_READER)
#define GOES_BEFORE(c, place) ((record[c] & R_ADMITTED) || c < place)
#define HAS_TURN(c, place) (IS_READER(c) && !(record[c] & R_SKIPPED) && GOES_BEFORE(c, place))
#define GOES_BEFORE_ME(c) HAS_TURN(c, call)
#define GOES_BEFORE_FIRST(c) HAS_TURN(c, first)
#define ADMIT(c) record[c] = record[c] | (IS_READER(c) -> R_ADMITTED : 0)

inline writerSteps() {
  if
  :: d_step { pc == RWMutex_readersBlock ->
       isReadersTurn = ANY_CALL(GOES_BEFORE_ME);
       pc = RWMutex_readersBlock_revokeAll }
  :: d_step { pc == RWMutex_readersBlock_revokeAll ->
       Leases_revokeAll();
       if
       :: isReadersTurn || ANY(HAS_SHARE) -> mayNotTake()
       :: else -> pc = LockWait_take
       fi;
       isReadersTurn = false }

  :: d_step { pc == RWMutex_excludeReaders ->
       Leases_revokeAll();
       pc = (ANY(HAS_SHARE) -> Mutex_take_release : RWMutex_excludeReaders_clear) }
  :: d_step { pc == Mutex_take_release -> word = word & ~OWNER; callDispatch(ATTEMPT) }
  :: d_step { pc == RWMutex_excludeReaders_clear ->
       word = word & ~READERS;
       pc = RWMutex_excludeReaders_look }
  :: d_step { pc == RWMutex_excludeReaders_look ->
       if
       :: ANY_CALL(IS_READER) && BROKEN != WRITER_FORGETS_READERS -> pc = RWMutex_excludeReaders_set
       :: else -> enterExclusively()
       fi }
  :: d_step { pc == RWMutex_excludeReaders_set -> word = word | READERS; enterExclusively() }
  :: d_step { pc == RWMutex_admitReaders -> EACH_CALL(ADMIT); pc = Mutex_release }
  fi
}

/* offerToReaders goes through the records one at a time, with `first` as its cursor. */
#define IS_OWED_OFFER(c) (c >= first && HAS_TURN(c, writer) && !OFFER_STANDS(record[c]))

inline rwDispatchSteps() {
  if
  :: d_step { pc == RWMutex_dispatch -> writer = WaitList_front; pc = RWMutex_dispatch_load }
  :: d_step { pc == RWMutex_dispatch_load ->
       pc = (word & OWNER -> Mutex_dispatch : RWMutex_offerToReaders) }
  :: d_step { pc == RWMutex_offerToReaders ->
       first = OLDEST(IS_OWED_OFFER);
       if
       :: first != NOBODY -> seen = record[first]; pc = RWMutex_offerToReaders_offer
       :: else ->
         pc = (mustRepeat -> RWMutex_dispatch : Mutex_dispatch);
         writer = (mustRepeat -> 0 : writer);
         first = 0;
         mustRepeat = false
       fi }
  :: d_step { pc == RWMutex_offerToReaders_offer ->
       WaitList_makeOffer();
       mustRepeat = mustRepeat || !isOffered;
       first++;
       pc = RWMutex_offerToReaders }
  :: d_step { pc == RWMutex_readersBlock_first ->
       isReadersTurn = ANY_CALL(GOES_BEFORE_FIRST);
       pc = RWMutex_readersBlock_first_revokeAll }
  :: d_step { pc == RWMutex_readersBlock_first_revokeAll ->
       Leases_revokeAll();
       if
       :: isReadersTurn || ANY(HAS_SHARE) -> endDispatchRound(true)
       :: else -> pc = Mutex_dispatch_cas
       fi;
       isReadersTurn = false }
  :: d_step { pc == RWMutex_dispatch_isSameWaiter ->
       if
       :: writer == WaitList_front -> returnFromDispatch()
       :: else -> pc = RWMutex_dispatch
       fi;
       writer = 0 }
  fi
}

#define REAP_LEASE(t) \
  lease[t] = (IS_DEAD(t) && HAS_SHARE(t) && BROKEN != DEAD_READER_STAYS -> 0 : lease[t])

inline repairSteps() {
  if
  :: d_step { pc == RWMutex_repair -> WaitList_reapDeadFront(false, Leases_reapDeadHolders) }
  :: d_step { pc == Leases_reapDeadHolders ->
       REAP_LEASE(0); REAP_LEASE(1); REAP_LEASE(2);
       repaired() }
  /* sweep */
  :: d_step { pc == Dead && lease[me] -> lease[me] = 0 }
  fi
}

inline enterToRead() {
  CHECK(mutual_exclusion, !ANY(WRITES));
  CHECK(death_is_reported, !isTorn);
  reads[me] = true
}

inline readerSteps() {
  if
  :: d_step { pc == ReadWait_attempt ->
       word = word | READERS;
       if
       :: joins -> pc = ReadWait_renew
       :: !joins && (word & OWNER) -> pc = AFTER_PENDING
       :: else -> state = (word & ABANDONED -> word : 0); pc = ReadWait_isHeldBack
       fi }
  :: d_step { pc == ReadWait_isHeldBack ->
       if
       :: !(mine & R_ADMITTED) && Wait_isBehindAnyOf -> state = 0; pc = AFTER_PENDING
       :: else -> pc = (state & ABANDONED -> ReadWait_revokeAll : ReadWait_renew)
       fi }
  :: d_step { pc == ReadWait_revokeAll ->
       Leases_revokeAll();
       if
       :: ANY(HAS_SHARE) -> state = 0; pc = AFTER_PENDING
       :: else -> pc = ReadWait_take
       fi }
  :: d_step { pc == ReadWait_take -> take(state) }
  :: d_step { pc == ReadWait_renew ->
       lease[me] = (lease[me] + L_ONE) | L_OPEN;
       pc = ReadWait_announceReader }
  :: d_step { pc == ReadWait_announceReader ->
       word = word | READERS;
       if
       :: !(word & (OWNER | ABANDONED)) || joins || BROKEN == NO_LOOK_AFTER_RENEWAL ->
         enterToRead();
         joins = false;
         pc = ReadWait_lookForWriters
       :: else -> pc = ReadWait_backOff
       fi }
  :: d_step { pc == ReadWait_backOff ->
       lease[me] = 0;
       if
       :: BROKEN == BACKING_OFF_IS_SILENT -> pc = ReadWait_attempt
       :: else -> callDispatch(ReadWait_attempt)
       fi }
  :: d_step { pc == ReadWait_lookForWriters ->
       if
       :: WaitList_front != NOBODY && BROKEN != RENEWAL_UNDOES_REVOCATION -> pc = ReadWait_revoke
       :: else -> returnDone()
       fi }
  :: d_step { pc == ReadWait_revoke -> REVOKE(me); returnDone() }

  :: d_step { pc == RWMutex_downgrade -> word = word | READERS; pc = RWMutex_downgrade_lease }
  :: d_step { pc == RWMutex_downgrade_lease ->
       lease[me] = L_ONE;
       reads[me] = true;
       hasWon = false;
       pc = RWMutex_admitReaders }

  /* A second, blocking rlock() by a thread that reads: ReadLock.grab, or else the core. */
  :: d_step { MAY(SECOND_CALL) && pc == User_hold && reads[me] && lease[me] < 2 * L_ONE ->
       upsets++;
       isReader = true;
       joins = !(lease[me] & L_OPEN);
       lease[me] = lease[me] + (joins -> 0 : L_ONE);
       pc = (joins -> ReadWait_attempt : User_hold) }

  /* ReadLock.release */
  :: d_step { pc == User_hold && reads[me] ->
       hasWon = false;
       isReader = false;
       reads[me] = lease[me] >= 2 * L_ONE;
       if
       :: lease[me] & L_OPEN -> lease[me] = lease[me] - L_ONE; pc = AFTER_UNLOCK
       :: else -> pc = RWMutex_runlock
       fi }
  :: d_step { pc == RWMutex_runlock -> lease[me] = lease[me] - L_ONE; callDispatch(AFTER_UNLOCK) }
  fi
}

#define IS_AT_START(t) (at[t] == Start)

active [THREADS] proctype thread() {
  WORD_LOCALS;
  byte writer;
  bool isReadersTurn, mustRepeat, joins;
end: /* A waiter that is left asleep fails waiter_gets_through. */
  do
  :: d_step { pc == Start -> forgetCall(); pc = LockWait_attempt }
  /* ReadLock.grab */
  :: d_step { pc == Start ->
       forgetCall();
       isReader = true;
       if
       :: lease[me] == L_OPEN -> lease[me] = L_OPEN | L_ONE; enterToRead(); pc = User_hold
       :: else -> pc = ReadWait_attempt
       fi }
  /* RWMutex::tryFastReadLock, which renews without announcing itself first. RWMutex::tryFastLock does
   * nothing that LockWait::attempt could not. */
  :: d_step { pc == Start && !(word & ~READERS) && WaitList_front == NOBODY ->
       forgetCall();
       isReader = true;
       pc = ReadWait_renew }
  /* Trying again before publishing: after lockIfIdle, or after standing aside. */
  :: d_step { pc == Wait_publish -> pc = ATTEMPT }
  /* A thread may have read before the run began, and so have an open lease. */
  :: d_step { ALL(IS_AT_START) && secondCaller == NOBODY && word == 0 ->
       lease[me] = L_OPEN;
       word = READERS }
  :: wordSteps()
  :: writerSteps()
  :: readerSteps()
  :: repairSteps()
  od
}
