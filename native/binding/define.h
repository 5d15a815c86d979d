// Exports a C++ function to JavaScript, converting its arguments and result by their types. lib/
// has checked the arguments, and declares each function.
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <tuple>
#include <type_traits>

#include "../core/wait/lease.h"
#include "environment.h"

namespace shmsync::binding {

// Times cross as milliseconds. Anything near a century is never.
inline Nanos toNanos(double ms) { return ms < 3e12 ? static_cast<Nanos>(ms * 1e6) : kForever; }
inline double toMilliseconds(Nanos time) { return static_cast<double>(time) / 1e6; }

// A Lease or a KeyText belongs to the member that an earlier argument has named.
class Arguments {
 public:
  Arguments(napi_env env, napi_callback_info info, std::span<napi_value> values)
      : env_(env), next_(values.data()) {
    size_t count = values.size();
    napi_get_cb_info(env, info, &count, next_, nullptr, reinterpret_cast<void**>(&environment));
  }

  // How many JavaScript arguments a parameter of that type takes.
  template <class T>
  static constexpr size_t kWidth =
      1 + 2 * std::is_same_v<T, WaitRequest> + std::is_same_v<T, KeyText>;

  template <class T>
  T take() {
    if constexpr (std::is_same_v<T, Membership&>) {
      return *(membership_ = &environment->membership(take<uint32_t>()));
    } else if constexpr (std::is_same_v<T, Member&>) {
      return *take<Membership&>().member;
    } else if constexpr (std::is_same_v<T, WaitRequest>) {
      Membership& membership = take<Membership&>();
      const Mode mode = take<Mode>();
      const double since = take<double>();
      return {membership, {*membership.member, mode, since == 0 ? kJustArrived : toNanos(since)}};
    } else if constexpr (std::is_same_v<T, Lease>) {
      return {*membership_->member, take<Link>()};
    } else if constexpr (std::is_same_v<T, KeyText>) {
      return takeKey();
    } else if constexpr (std::is_same_v<T, bool>) {
      bool flag = false;
      napi_get_value_bool(env_, *next_++, &flag);
      return flag;
    } else if constexpr (std::is_floating_point_v<T>) {
      double number = 0;
      napi_get_value_double(env_, *next_++, &number);
      return number;
    } else if constexpr (std::is_scalar_v<T> && sizeof(T) <= 4) {
      uint32_t number = 0;
      napi_get_value_uint32(env_, *next_++, &number);
      return static_cast<T>(number);
    } else if constexpr (std::is_integral_v<T>) {
      int64_t number = 0;
      napi_get_value_int64(env_, *next_++, &number);
      return static_cast<T>(number);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return take<Napi::String>().Utf8Value();
    } else {
      return T(env_, *next_++);
    }
  }

  Environment* environment = nullptr;

 private:
  KeyText takeKey() {
    const auto table = take<uint64_t>();
    auto* text = reinterpret_cast<char16_t*>(environment->keyWords);
    size_t length = 0;
    napi_get_value_string_utf16(env_, *next_++, text, KeyText::kMaxLength + 1, &length);
    std::memset(text + length, 0, 8);
    return {membership_->member->space(), table, environment->keyWords, length};
  }

  const napi_env env_;
  napi_value* next_;
  Membership* membership_ = nullptr;
};

template <class T>
napi_value toValue(Napi::Env env, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return toValue(env, static_cast<int32_t>(value));
  } else {
    return Napi::Value::From(env, value);
  }
}

class Exports {
 public:
  Exports(Environment& environment, Napi::Object object)
      : environment_(environment), object_(object) {}

  // `Function` is a lambda with no captures, whose first parameter is the Environment.
  template <class Function>
  void define(const char* name, Function function) {
    defineAs<Function>(name, +function);
  }
  template <class T>
  void set(const char* name, const T& value) {
    object_.Set(name, toValue(environment_.env(), value));
  }

 private:
  template <class Function, class Result, class... Parameters>
  void defineAs(const char* name, Result (*)(Environment&, Parameters...)) {
    napi_value function;
    napi_create_function(environment_.env(), name, NAPI_AUTO_LENGTH,
                         call<Function, Result, Parameters...>, &environment_, &function);
    object_.Set(name, function);
  }

  template <class Function, class Result, class... Parameters>
  static napi_value call(napi_env env, napi_callback_info info) {
    std::array<napi_value, (Arguments::kWidth<Parameters> + ... + 0)> values;
    Arguments arguments(env, info, values);
    Environment& environment = *arguments.environment;
    try {
      // Braces, so that the arguments are taken in order.
      std::tuple<Environment&, Parameters...> taken{environment, arguments.take<Parameters>()...};
      napi_value result = nullptr;
      if constexpr (std::is_void_v<Result>) {
        std::apply(Function{}, taken);
      } else {
        result = toValue(env, std::apply(Function{}, taken));
      }
      environment.finishCall();
      return result;
    } catch (...) {
      environment.rethrowToJavaScript();
      return nullptr;
    }
  }

  Environment& environment_;
  Napi::Object object_;
};

void defineSpaces(Exports& exports);
void defineWaiting(Exports& exports);
void definePrimitives(Exports& exports);
void defineMap(Exports& exports);
void defineData(Exports& exports);
void defineInspection(Exports& exports);

}  // namespace shmsync::binding
