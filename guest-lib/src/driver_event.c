// The driver API: making streams, and all about events but their place in a stream.
#include "driver.h"

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return CALL(StreamCreate, flags, 0, stream); }
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  return CALL(StreamCreate, flags, priority, stream);
}
CUresult cuStreamDestroy_v2(CUstream stream) { return CALL(StreamDestroy, stream); }

CUresult cuEventCreate(CUevent *event, unsigned flags) { return CALL(EventCreate, flags, event); }
CUresult cuEventDestroy_v2(CUevent event) { return CALL(EventDestroy, event); }
CUresult cuEventQuery(CUevent event) { return CALL(EventQuery, event); }
CUresult cuEventSynchronize(CUevent event) { return CALL(EventSynchronize, event); }
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return CALL(EventElapsed, start, end, milliseconds);
}
