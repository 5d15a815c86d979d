// A Windows DLL names the file that each import comes from, and Node-API is in whatever the running
// program is called. node-gyp solves this with MSVC's delay loading. MinGW's overwrites floating-point
// arguments, so its build fills in the import pointers itself, when the DLL loads.
import headers from 'node-api-headers'

/** @returns {string} C++ source. */
export function windowsImports() {
  const { js_native_api_symbols, node_api_symbols } = headers.symbols.v10
  const names = [...js_native_api_symbols, ...node_api_symbols]
  return [
    '#include <windows.h>',
    'static FARPROC find(const char* name) { return GetProcAddress(GetModuleHandleW(nullptr), name); }',
    'extern "C" {',
    ...names.map((name) => `FARPROC __imp_${name} = find("${name}");`),
    '}',
  ].join('\n')
}
