#include "tls/configuration.hpp"

#include <array>
#include <cstdlib>
#include <new>
#include <stdexcept>

#include "tls/errors.hpp"
#include "tls/tickets.hpp"

namespace ioloop::net::detail {
namespace {

namespace fs = std::filesystem;

std::vector<unsigned char> encode_protocols(const std::vector<std::string>& names) {
  // They share a 16-bit length with the hello's other extensions.
  constexpr std::size_t longest_list = 32'768;
  std::vector<unsigned char> list;
  for (const std::string& name : names) {
    if (name.empty() || name.size() > 255) {
      throw std::invalid_argument("an ALPN protocol's name must have from 1 to 255 bytes");
    }
    list.push_back(static_cast<unsigned char>(name.size()));
    list.insert(list.end(), name.begin(), name.end());
  }
  if (list.size() > longest_list) {
    throw std::invalid_argument("the list of ALPN protocols is too long");
  }
  return list;
}

Owned<SSL_CTX> make_context(const SSL_METHOD* side) {
  forget_errors();
  Owned<SSL_CTX> owned(checked(SSL_CTX_new(side)));
  SSL_CTX* context = owned.get();
  // The system's configuration may have asked for more.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    checked(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION));
  }
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  // A read returns after each key update or ticket, so that a flood of them cannot hold the loop.
  SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
  // A client that resumes brings its own state, in a ticket.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // An authority that is listed is trusted, even if it is not a root.
  checked(X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN));
  return owned;
}

Identity use_certificate(SSL_CTX* context, const Certificate& files) {
  if (files.chain.empty()) {
    throw std::invalid_argument("a TLS certificate needs the path of its chain");
  }
  Identity identity = read_identity(files);
  if (SSL_CTX_use_cert_and_key(context, identity.certificate.get(), identity.key.get(),
                               identity.intermediates.get(), 1) != 1) {
    throw_unusable(files.chain, take_error().message());
  }
  return identity;
}

Owned<STACK_OF(X509)> trust(SSL_CTX* context, const fs::path& path) {
  auto authorities = read_certificates(path);
  for (int i = 0; i < sk_X509_num(authorities.get()); ++i) {
    checked(
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), sk_X509_value(authorities.get(), i)));
  }
  return authorities;
}

void trust_system(SSL_CTX* context) {
  const char* chosen = ::secure_getenv(X509_get_default_cert_file_env());
  const fs::path bundle = chosen != nullptr ? chosen : X509_get_default_cert_file();
  std::error_code ignored;
  const bool has_bundle = fs::is_regular_file(bundle, ignored) && !fs::is_empty(bundle, ignored);
  if (has_bundle) {
    trust(context, bundle);
  }
  // OpenSSL searches the folder during handshakes, which blocks the loop, so it is a last resort.
  if (!has_bundle || ::secure_getenv(X509_get_default_cert_dir_env()) != nullptr) {
    checked(SSL_CTX_set_default_verify_dir(context));
  }
}

void require_client_certificates(SSL_CTX* context, const fs::path& path) {
  const auto authorities = trust(context, path);
  for (int i = 0; i < sk_X509_num(authorities.get()); ++i) {
    checked(SSL_CTX_add_client_CA(context, sk_X509_value(authorities.get(), i)));
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without this, an attempt to resume is a fatal error. Any value serves, as each SSL_CTX has
  // ticket keys of its own.
  constexpr std::array<unsigned char, 1> scope{1};
  checked(SSL_CTX_set_session_id_context(context, scope.data(), scope.size()));
  end_tickets_with_certificates(context);
}

/// A TLS 1.2 ticket keeps the client's server name only if it was acknowledged.
int acknowledge_name(SSL* /*ssl*/, int* /*alert*/, void* /*argument*/) { return SSL_TLSEXT_ERR_OK; }

}  // namespace

TLSConfiguration::TLSConfiguration(const TLSServerOptions& options)
    : protocols_(encode_protocols(options.alpn)), context_(make_context(TLS_server_method())) {
  add_certificates(options.certificates);
  SSL_CTX_set_options(native(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_tlsext_servername_callback(native(), acknowledge_name);
  // Each resumption earns a new ticket, so OpenSSL's second one mostly costs time.
  checked(SSL_CTX_set_num_tickets(native(), 1));
  if (!options.client_authorities.empty()) {
    require_client_certificates(native(), options.client_authorities);
  }
  if (!protocols_.empty()) {
    SSL_CTX_set_alpn_select_cb(native(), choose_protocol, this);
  }
  forget_errors();
}

TLSConfiguration::TLSConfiguration(const TLSClientOptions& options)
    : protocols_(encode_protocols(options.alpn)), context_(make_context(TLS_client_method())) {
  SSL_CTX_set_options(native(), SSL_OP_NO_TICKET);
  SSL_CTX_set_verify(native(), options.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  if (!options.certificate.chain.empty() || !options.certificate.key.empty()) {
    use_certificate(native(), options.certificate);
  }
  if (!options.authorities.empty()) {
    trust(native(), options.authorities);
  } else if (options.verify) {
    trust_system(native());
  }
  if (!protocols_.empty()) {
    // Unlike its neighbours, this gives zero for success.
    checked(SSL_CTX_set_alpn_protos(native(), protocols_.data(),
                                    static_cast<unsigned>(protocols_.size())) == 0);
  }
  forget_errors();
}

void TLSConfiguration::add_certificates(const std::vector<Certificate>& certificates) {
  if (certificates.empty()) {
    throw std::invalid_argument("a TLS server needs a certificate");
  }
  identities_.push_back(use_certificate(native(), certificates.front()));
  if (certificates.size() == 1) {
    return;
  }
  // The others are tried out now, so that one which is too weak does not fail in a handshake.
  const Owned<SSL_CTX> trial = make_context(TLS_server_method());
  for (std::size_t i = 1; i < certificates.size(); ++i) {
    identities_.push_back(use_certificate(trial.get(), certificates[i]));
  }
  for (std::size_t i = 0; i < identities_.size(); ++i) {
    names_.add(identities_[i].certificate.get(), i);
  }
  SSL_CTX_set_cert_cb(native(), choose_certificate, this);
}

int TLSConfiguration::choose_certificate(SSL* ssl, void* self) noexcept {
  const auto& configuration = *static_cast<const TLSConfiguration*>(self);
  const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  std::size_t position = 0;
  try {
    position = name != nullptr ? configuration.names_.find(name) : 0;
  } catch (const std::bad_alloc&) {
    return 0;
  }
  if (position == 0) {
    return 1;
  }
  // OpenSSL keeps a certificate for each type of key, so the first could otherwise still be sent.
  SSL_certs_clear(ssl);
  const Identity& identity = configuration.identities_[position];
  return SSL_use_cert_and_key(ssl, identity.certificate.get(), identity.key.get(),
                              identity.intermediates.get(), 1);
}

int TLSConfiguration::choose_protocol(SSL* /*ssl*/, const unsigned char** chosen,
                                      unsigned char* chosen_size, const unsigned char* offered,
                                      unsigned offered_size, void* self) noexcept {
  const auto& own = static_cast<const TLSConfiguration*>(self)->protocols_;
  unsigned char* match = nullptr;
  if (SSL_select_next_proto(&match, chosen_size, own.data(), static_cast<unsigned>(own.size()),
                            offered, offered_size) != OPENSSL_NPN_NEGOTIATED) {
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  }
  *chosen = match;
  return SSL_TLSEXT_ERR_OK;
}

}  // namespace ioloop::net::detail
