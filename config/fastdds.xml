<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's own shared-memory segment is half a megabyte, so a busy machine loses parts of a VGA
  cloud. This adds a larger one. It is the publisher's segment that counts: start the driver with
  FASTRTPS_DEFAULT_PROFILES_FILE (from Kilted on, FASTDDS_DEFAULT_PROFILES_FILE) set to this file.
  Each process that has it takes 32 MB of /dev/shm, of which a container has 64 MB by default.

  The network transports are left alone, so ROS_AUTOMATIC_DISCOVERY_RANGE holds as before.
-->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shared_memory</transport_id>
        <type>SHM</type>
        <segment_size>33554432</segment_size>
        <port_queue_capacity>2048</port_queue_capacity>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_clouds" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_shared_memory</transport_id>
        </userTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
