#include "tls/errors.hpp"

#include <string>

#include <ioloop/net/error.hpp>

namespace ioloop::net::detail {
namespace {

class FaultCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "ioloop.tls"; }

  [[nodiscard]] std::string message(int value) const override {
    switch (static_cast<TLSFault>(value)) {
      case TLSFault::no_server_name:
        return "a TLS client needs a server name to verify the certificate against";
      case TLSFault::bad_server_name:
        return "the TLS server name is neither a host name nor an IP address";
      case TLSFault::closed_in_handshake:
        return "the peer gave up the TLS handshake";
      case TLSFault::unread_replies:
        return "the peer keeps sending TLS requests and does not read the replies";
      case TLSFault::unfinished_message:
        return "cannot write, as the input has ended inside a TLS handshake message";
      case TLSFault::anonymous_peer:
        return "the peer chose an anonymous cipher, and so has no certificate to verify";
      case TLSFault::unexplained:
        break;
    }
    return "OpenSSL failed and gave no reason";
  }

  [[nodiscard]] std::error_condition default_error_condition(int value) const noexcept override {
    const auto fault = static_cast<TLSFault>(value);
    if (fault == TLSFault::no_server_name || fault == TLSFault::bad_server_name) {
      return std::errc::invalid_argument;
    }
    return {value, *this};
  }
};

/// The values are those of `ERR_get_error`.
class OpenSSLCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "ioloop.openssl"; }

  [[nodiscard]] std::string message(int value) const override {
    const auto code = static_cast<unsigned long>(value);
    if (ERR_GET_LIB(code) == ERR_LIB_SSL) {
      switch (ERR_GET_REASON(code)) {
        case SSL_R_HTTP_REQUEST:
        case SSL_R_HTTPS_PROXY_REQUEST:
          return "the peer sent plain HTTP, not TLS";
        case SSL_R_WRONG_VERSION_NUMBER:
          return "the peer sent something other than TLS (wrong version number)";
        default:
          break;
      }
    }
    const char* reason = ERR_reason_error_string(code);
    return reason != nullptr ? std::string("TLS: ") + reason
                             : "OpenSSL error " + std::to_string(value);
  }
};

/// The values are those of `SSL_get_verify_result`.
class VerificationCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "ioloop.x509"; }

  [[nodiscard]] std::string message(int value) const override {
    return std::string("the peer's certificate was refused: ") +
           X509_verify_cert_error_string(value);
  }
};

template <class Category>
std::error_code code_in(int value) noexcept {
  static const Category category;
  return {value, category};
}

// Since OpenSSL 3.2, this follows the entry that says what was wrong with a record.
bool only_names_the_layer([[maybe_unused]] unsigned long code) noexcept {
#ifdef SSL_R_RECORD_LAYER_FAILURE
  return ERR_GET_LIB(code) == ERR_LIB_SSL && ERR_GET_REASON(code) == SSL_R_RECORD_LAYER_FAILURE;
#else
  return false;
#endif
}

// The last entry is the protocol's verdict. Those before it are the details of lower layers.
unsigned long take_verdict() noexcept {
  unsigned long verdict = 0;
  while (const unsigned long code = ERR_get_error()) {
    if (verdict == 0 || !only_names_the_layer(code)) {
      verdict = code;
    }
  }
  return verdict;
}

}  // namespace

std::error_code make_error_code(TLSFault fault) noexcept {
  return code_in<FaultCategory>(static_cast<int>(fault));
}

std::error_code take_error(const SSL* ssl) noexcept {
  const unsigned long code = take_verdict();
  if (code == 0) {
    return make_error_code(TLSFault::unexplained);
  }
  if (ERR_SYSTEM_ERROR(code)) {
    return system_code(ERR_GET_REASON(code));
  }
  if (ssl != nullptr && ERR_GET_LIB(code) == ERR_LIB_SSL &&
      ERR_GET_REASON(code) == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    if (const long reason = SSL_get_verify_result(ssl); reason != X509_V_OK) {
      return code_in<VerificationCategory>(static_cast<int>(reason));
    }
  }
  return code_in<OpenSSLCategory>(static_cast<int>(code));
}

}  // namespace ioloop::net::detail
