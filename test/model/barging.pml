/* What a key and a Semaphore share: native/core/wait/barging.h, and WaitList::offerInOrder.
 *
 * Whether a waiter is overdue is a free choice at each attempt, so any tuning is covered.
 */
#define YIELDING_IS_SILENT 30
#define SKIPPED_COUNTS_AS_AWAKE 31

#define DISPATCH WaitList_offerInOrder
#include "wait.pml"

mtype = { WaitList_offerInOrder, WaitList_mayGo, WaitList_offer, User_hold };

bool writes[3]; /* the thread is inside */

/* isQuiet(), for a list that is not empty. What a thread remembers may be about any waiter, since others can get ahead. */
#define IS_AWAKE(c) \
  ((record[c] & R_WOKEN) && (!(record[c] & R_SKIPPED) || BROKEN == SKIPPED_COUNTS_AS_AWAKE))
#define MAY_SEEM_AWAKE ANY_CALL(IS_AWAKE)

inline forgetWait() {
  afterDispatch = 0; isLastTry = false; hasWon = false; ownsWokenFlag = false; first = 0; seen = 0
}

/* An attempt that has failed, where a release may have counted on this waiter to pass the turn on. */
inline passTurnOn() {
  if
  :: mine && BROKEN != YIELDING_IS_SILENT -> callDispatch(AFTER_PENDING)
  :: else -> pc = AFTER_PENDING
  fi
}

inline endOffering() { first = 0; seen = 0; returnFromDispatch() }

/* The primitive supplies the step WaitList_mayGo, which ends in WaitList_offer or endOffering(). */
inline offerSteps() {
  if
  :: d_step { pc == WaitList_offerInOrder ->
       first = WaitList_front;
       if
       :: first == NOBODY -> endOffering()
       :: else ->
         seen = record[first];
         if
         :: OFFER_STANDS(seen) -> endOffering()
         :: else -> pc = (seen & R_WOKEN -> WaitList_offer : WaitList_mayGo)
         fi
       fi }
  :: d_step { pc == WaitList_offer ->
       WaitList_makeOffer();
       if
       :: isOffered -> endOffering()
       :: else -> first = 0; pc = WaitList_offerInOrder
       fi }
  fi
}
