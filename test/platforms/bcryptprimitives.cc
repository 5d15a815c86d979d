// Vitest's bundler gets its random numbers from a Windows DLL that Wine 8 does not have.
#include <windows.h>

extern "C" BOOLEAN NTAPI SystemFunction036(void* bytes, ULONG size);

extern "C" __declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T size) {
  return SystemFunction036(bytes, static_cast<ULONG>(size));
}
